/* What a checker is told of a symbolic link, so that it can change nothing real through one.
 *
 * Followed, a link that leaves the state leads into the copy of the real filesystem, at
 * OUTSIDE_PATH. Read with readlink, it gives its true target, since a checker may be checking that.
 * But a program may also go on to use that path, as SQLite does, so the copy is first mounted over
 * the directory there. Where that would hide the checker's own files, readlink too names the copy.
 */
#pragma once

#include "crashgen/sandbox/dangling.h"
#include "crashgen/sandbox/launcher.h"
#include "crashgen/sandbox/route.h"

typedef struct Links Links;

/* Both must outlive it. */
Links *links_new(const World *world, const Launcher *launcher, Dangling *dangling);
void links_free(Links *links);

void links_begin_run(Links *links);
/* `region` is one of the world's. The answer may have to wait for the launcher. */
void links_answer(Links *links, const Region *region, Ino link, uint32_t pid, Reply *reply);
/* For LAUNCHER_COVERED. */
void links_note_cover(Links *links, int refusal);
/* From now to the end of the run, nobody waits for the launcher. */
void links_stop_covering(Links *links);
