#include "fs/stacks/maps.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "util/array.h"
#include "util/hash.h"

#define DELETED " (deleted)"

enum { LINK_NAME_SIZE = 40 };

struct Modules {
    GPtrArray *all;      /* also those since overwritten, to which sites still point */
    GHashTable *by_file; /* by a hash of device, inode and path */
};

struct Maps {
    uint32_t thread;
    Fd links;       /* /proc/THREAD/map_files */
    MemoryMap *map; /* NULL until it is read */
    GArray *regions;
};

Modules *modules_new(void)
{
    Modules *modules = g_new(Modules, 1);
    *modules = (Modules){.all = g_ptr_array_new_with_free_func((GDestroyNotify)module_free),
                         .by_file = hash_table_new(NULL)};
    return modules;
}

void modules_free(Modules *modules)
{
    g_hash_table_unref(modules->by_file);
    g_ptr_array_unref(modules->all);
    g_free(modules);
}

Maps *maps_new(uint32_t thread)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/map_files", thread);
    Maps *maps = g_new(Maps, 1);
    *maps = (Maps){
        .thread = thread, .links = open(path, O_PATH | O_CLOEXEC), .regions = ARRAY_NEW(Region)};
    return maps;
}

void maps_free(Maps *maps)
{
    fd_close(&maps->links);
    g_clear_pointer(&maps->map, memory_map_free);
    g_array_unref(maps->regions);
    g_free(maps);
}

bool maps_read(Maps *maps)
{
    g_array_set_size(maps->regions, 0);
    g_clear_pointer(&maps->map, memory_map_free);
    maps->map = memory_map_read(maps->thread);
    if (!maps->map)
        return false;
    ARRAY_EACH (const Mapping, mapping, maps->map->mappings)
        ARRAY_PUSH(maps->regions, Region, .mapping = *mapping);
    return true;
}

Region *maps_find(const Maps *maps, uint64_t address)
{
    return (Region *)find_range(maps->regions, address);
}

static const char *link_name(const Mapping *mapping, char name[LINK_NAME_SIZE])
{
    snprintf(name, LINK_NAME_SIZE, "%" PRIx64 "-%" PRIx64, mapping->addresses.from,
             mapping->addresses.to);
    return name;
}

bool maps_still_hold(const Maps *maps, const Region *region)
{
    char name[LINK_NAME_SIZE], path[PATH_MAX];
    const ssize_t length =
        readlinkat(maps->links, link_name(&region->mapping, name), path, sizeof path - 1);
    path[MAX(length, 0)] = '\0';
    if (!region->module || strcmp(path, region->mapping.path) != 0)
        return false;
    /* Another file may have taken the path, and the link gives no inode. But the file that we hold
     * open would then be unlinked, while the link does not say so. */
    const bool is_deleted = g_str_has_suffix(path, DELETED) && region->module->file >= 0;
    return module_fate(region->module) == (is_deleted ? MODULE_UNLINKED : MODULE_INTACT);
}

/* By device, not by path: the workload may see the mount elsewhere, or in a namespace. */
static bool is_on_a_recording(const Mapping *mapping)
{
    g_autofree char *mounts = NULL;
    g_file_get_contents("/proc/self/mountinfo", &mounts, NULL, NULL);
    g_autofree char *pattern = g_strdup_printf("^\\d+ \\d+ %u:%u .* - fuse\\.powercut ",
                                               major(mapping->device), minor(mapping->device));
    return !mounts || g_regex_match_simple(pattern, mounts, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

/* A file of the mount is never opened: it would be read when nothing answers any more. */
static Fd open_mapped_file(const Maps *maps, const Mapping *mapping)
{
    if (is_on_a_recording(mapping))
        return -1;
    char name[LINK_NAME_SIZE];
    g_autofree char *in_its_root = g_strconcat("../root", mapping->path, NULL);
    /* The first finds any file, even a deleted one, but takes privileges. */
    const char *const paths[] = {link_name(mapping, name), mapping->path, in_its_root, "../exe"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        Fd file = openat(maps->links, paths[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        struct stat status;
        if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == mapping->inode)
            return file;
        fd_close(&file);
    }
    return -1;
}

Module *maps_module(const Maps *maps, Region *region, Modules *modules)
{
    if (region->module)
        return region->module;
    const Mapping *mapping = &region->mapping;
    const size_t suffix = g_str_has_suffix(mapping->path, DELETED) ? strlen(DELETED) : 0;
    g_autofree char *path = g_strndup(mapping->path, strlen(mapping->path) - suffix);
    /* With the path, as the inode of a file that we do not hold open may be used again. */
    const Hash identity = HASH_OF(mapping->device, mapping->inode, hash_text(path));
    region->module = g_hash_table_lookup(modules->by_file, &identity);
    if (!region->module || module_fate(region->module) == MODULE_OVERWRITTEN) {
        region->module = module_new(path, open_mapped_file(maps, mapping));
        g_ptr_array_add(modules->all, region->module);
        g_hash_table_insert(modules->by_file, hash_key(identity), region->module);
    }
    return region->module;
}
