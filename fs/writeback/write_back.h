/* Applies to a real directory the difference between two trees, and nothing else.
 *
 * Only a file that is still as it was in the first tree is removed, moved or rewritten. One that
 * somebody else has changed stays as they left it, the workload's version goes beside it, and a
 * note says so. No mount is entered and no symbolic link is followed.
 *
 * The work has three phases: names are taken away, inodes are brought up to date, and names are
 * given. What is between two names waits in a staging directory. Each step looks first at what is
 * there, and each phase is durable before the next begins. So after a crash at any point, the same
 * call finishes the job. */
#pragma once

#include "trace/tree/tree.h"
#include "util/file.h"

/* `volume` is the directory's root in the trees. Takes the directory's mark away in the end; all is
 * then durable. If it can tell that it would not finish, for want of room or of a right, it changes
 * nothing. `path` is for messages. */
bool write_back(const Tree *before, const Tree *after, Ino volume, Fd directory, const char *path,
                GError **error);

/* Whether one was begun and some files may be in the staging directory. What is left of one that
 * had done its work is cleared. */
bool write_back_is_unfinished(Fd directory);
