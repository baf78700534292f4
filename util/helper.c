#include "util/helper.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define HELPER_FLAG "--helper"

/* The linker names the ends of a section so. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern const Helper *const __start_powercut_helpers[] __attribute__((weak));
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern const Helper *const __stop_powercut_helpers[] __attribute__((weak));

void helper_become(const char *name, char **arguments)
{
    for (const Helper *const *row = __start_powercut_helpers; row < __stop_powercut_helpers; row++)
        if (g_strcmp0(name, (*row)->name) == 0) {
            prctl(PR_SET_NAME, "powercut"); /* and not "exe" */
            _exit((*row)->main(arguments));
        }
}

void helper_dispatch(char **words)
{
    if (words[0] && g_strcmp0(words[1], HELPER_FLAG) == 0)
        helper_become(words[2], words + 3);
}

char **helper_command(const Helper *helper, const char *const *arguments)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "/proc/self/exe", HELPER_FLAG, helper->name, NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    return g_strv_builder_end(builder);
}

static pid_t spawn(const Helper *helper, const char *const *arguments, const Fd *fds,
                   const Fd *targets, size_t fd_count, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) command = helper_command(helper, arguments);
    g_strv_builder_add_many(builder, command[0], "powercut", NULL);
    g_strv_builder_addv(builder, (const char **)command + 1);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    /* With these flags GLib uses posix_spawn, which runs none of our code in the child. */
    const GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN |
                              G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_FILE_AND_ARGV_ZERO;
    GPid pid = -1;
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)words, NULL, flags, NULL, NULL,
                                          -1, -1, -1, fds, targets, fd_count, &pid, NULL, NULL,
                                          NULL, error))
        g_prefix_error(error, "cannot start powercut's %s: ", helper->name);
    return pid;
}

pid_t helper_start(const Helper *helper, const char *const *arguments, const Fd *fds,
                   size_t fd_count, GError **error)
{
    g_autofree Fd *targets = g_new(Fd, fd_count);
    for (size_t i = 0; i < fd_count; i++)
        targets[i] = HELPER_FIRST_FD + (Fd)i;
    return spawn(helper, arguments, fds, targets, fd_count, error);
}

pid_t helper_start_beside(const Helper *helper, const char *const *arguments, Fd fd, GError **error)
{
    return spawn(helper, arguments, &fd, &fd, 1, error);
}
