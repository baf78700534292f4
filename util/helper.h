/* Helper processes. Each is this program, executed again: after a bare fork from a program with
 * threads, any lock may be held for ever. */
#pragma once

#include "util/file.h"

/* Its descriptors are numbered from here. */
enum { HELPER_FIRST_FD = 3 };

typedef struct {
    const char *name;
    int (*main)(char **arguments); /* returns the exit status */
} Helper;

/* Defines a helper, and enters it in the table that helper_dispatch searches. */
#define HELPER(variable, name, main)                                                               \
    static const Helper variable = {name, main};                                                   \
    __attribute__((used, section("powercut_helpers"))) static const Helper *const variable##_row = \
        &variable

/* To be called first in main. If this process was started as a helper, it never returns. */
void helper_dispatch(char **words);
/* Runs it in this process. It returns only if there is none of that name. */
void helper_become(const char *name, char **arguments);
/* For somebody else to execute, who must be this program too. */
char **helper_command(const Helper *helper, const char *const *arguments);

/* The helper inherits `fds`, the environment, and all that is not closed on exec. -1 on an error.
 */
pid_t helper_start(const Helper *helper, const char *const *arguments, const Fd *fds,
                   size_t fd_count, GError **error);

/* The same with one descriptor, which keeps its number: for a helper that must pass on those that
 * powercut itself was given. */
pid_t helper_start_beside(const Helper *helper, const char *const *arguments, Fd fd,
                          GError **error);
