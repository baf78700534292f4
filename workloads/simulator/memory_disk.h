/* A pg_wal in memory, for runs that are too many for a mount each. It notes the operations that a
 * recording would. */
#pragma once

#include "trace/format/trace.h"
#include "workloads/simulator/simulation.h"

typedef struct MemoryDisk MemoryDisk;

/* The scheduler says who calls. */
MemoryDisk *memory_disk_new(const SimulatorOptions *options, const Scheduler *scheduler);
void memory_disk_free(MemoryDisk *disk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemoryDisk, memory_disk_free)

/* Goes back to the starting tree. Returns the calls for a run. */
WalSystem *memory_disk_reset(MemoryDisk *disk);

/* How many operations the run has made. */
Seq memory_disk_cut(const MemoryDisk *disk);
/* As crash_key_value. */
Hash memory_disk_crash_key(MemoryDisk *disk);
/* Of which actor has which file open. With the crash key, it is all that later calls depend on. */
Hash memory_disk_hash_descriptors(MemoryDisk *disk);

/* The run so far. Its workload is WAL_PICKED_SCHEDULE. */
Trace *memory_disk_trace(MemoryDisk *disk, GError **error);
