/* Which files of the mounts are mapped and shared. FUSE hears nothing of mmap, so this watches the
 * size of each process's address space, and reads its map when that has changed. An MmapWatch
 * spares most of those looks. Guarded by the
 * backend's mutex, unless noted. */
#pragma once

#include "fs/recorder/mounted.h"

typedef struct Mappings Mappings;

/* `volumes` is of Mounted, and must outlive it. */
Mappings *mappings_new(const GArray *volumes);
void mappings_free(Mappings *mappings);

/* Each returns whether a scan is due. */
bool mappings_glance_at(Mappings *mappings, uint32_t thread);
/* At every process that has used a mount; with `newcomers`, also at those born since the start. */
bool mappings_glance_at_all(Mappings *mappings, bool newcomers);
bool mappings_need_scan(const Mappings *mappings);
/* Reads the maps that have changed. Not for the serving thread; it takes `mutex` when it must. */
void mappings_scan(Mappings *mappings, GMutex *mutex);

/* Pages of this inode have been written back, so it is mapped, seen or not. */
void mappings_note_writeback(Mappings *mappings, Ino ino);

/* The set of inodes that may have dirty pages, if that has changed since the last call; else NULL.
 */
GHashTable *mappings_take_dirtiable(Mappings *mappings);
/* Whether an fdatasync of the inode by this thread could be an msync. */
bool mappings_may_msync(const Mappings *mappings, uint32_t thread, Ino ino);
bool mappings_exist(const Mappings *mappings);
/* Whether some process that uses a mount does not let us read its map. */
bool mappings_have_blind_spot(const Mappings *mappings);
