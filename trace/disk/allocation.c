#include "trace/disk/allocation.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* False if the filesystem has no map of extents. */
static bool reserve_extents(Fd fd, Intervals *allocation)
{
    enum { BATCH = 128 };
    g_autofree struct fiemap *map = g_malloc0(sizeof *map + BATCH * sizeof *map->fm_extents);
    for (uint64_t at = 0;;) {
        *map = (struct fiemap){
            .fm_start = at, .fm_length = FIEMAP_MAX_OFFSET, .fm_extent_count = BATCH};
        if (ioctl(fd, FS_IOC_FIEMAP, map) != 0)
            return at > 0;
        for (uint32_t i = 0; i < map->fm_mapped_extents; i++) {
            const struct fiemap_extent *extent = &map->fm_extents[i];
            at = extent->fe_logical + extent->fe_length;
            intervals_set(allocation,
                          range_in_blocks((Range){extent->fe_logical, MIN(at, MAX_FILE_SIZE)}),
                          BLOCK_RESERVED);
        }
        if (map->fm_mapped_extents < BATCH)
            return true;
    }
}

Intervals real_allocation(Fd fd)
{
    Intervals allocation = NULL;
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_blocks == 0)
        return NULL;
    /* To lseek a reserved block is a hole. With no map, as on tmpfs, only the count gives it away.
     */
    if (!reserve_extents(fd, &allocation) && status.st_blocks * S_BLKSIZE >= status.st_size)
        intervals_set(&allocation, range_in_blocks((Range){0, (uint64_t)status.st_size}),
                      BLOCK_RESERVED);
    for (off_t data, hole = 0;
         (data = lseek(fd, hole, SEEK_DATA)) >= 0 && (hole = lseek(fd, data, SEEK_HOLE)) > data;)
        intervals_set(&allocation, range_in_blocks((Range){(uint64_t)data, (uint64_t)hole}),
                      BLOCK_WRITTEN);
    return allocation;
}
