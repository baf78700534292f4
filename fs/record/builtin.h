/* Records powercut's own code, as often as asked, and leaves the directory as it was.
 *
 * The code runs in a helper process: a thread of this one, were powercut killed, would wait for
 * ever for an answer from it. One helper serves all the recordings, so each costs no exec. */
#pragma once

#include "trace/format/trace.h"
#include "util/helper.h"

typedef struct Builtin Builtin;

/* In the helper: the descriptor that was given as `input`. */
enum { BUILTIN_INPUT_FD = HELPER_FIRST_FD + 1 };

/* `input` may be -1. */
Builtin *builtin_start(const Helper *helper, const char *const *arguments, Fd input,
                       GError **error);
void builtin_free(Builtin *builtin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Builtin, builtin_free)

/* What the helper does in `directory` for one request, which is plain data with no pointer. */
Trace *builtin_record(Builtin *builtin, const char *directory, const void *request, size_t size,
                      GError **error);

/* It must leave nothing open in the directory. */
typedef bool BuiltinWork(const void *context, const void *request, GError **error);
/* The helper's main loop. Returns its exit status. */
int builtin_serve(BuiltinWork *work, const void *context, size_t request_size);
