#include "fs/process/memory_map.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "fs/process/status.h"
#include "util/array.h"
#include "util/file.h"

/* from-to rwxp offset major:minor inode path */
static Mapping parse_mapping(char *line)
{
    Mapping mapping = {0};
    mapping.addresses.from = strtoull(line, &line, 16);
    mapping.addresses.to = strtoull(line + 1, &line, 16);
    mapping.is_code = line[strlen(" rw")] == 'x';
    mapping.is_writable = line[strlen(" r")] == 'w';
    mapping.is_shared = line[strlen(" rwx")] == 's';
    mapping.file_offset = strtoull(line + strlen(" rwxp"), &line, 16);
    const unsigned driver = (unsigned)strtoul(line, &line, 16);
    mapping.device = makedev(driver, (unsigned)strtoul(line + 1, &line, 16));
    mapping.inode = strtoull(line, &line, 10);
    mapping.path = line + strspn(line, " ");
    return mapping;
}

/* g_file_get_contents would lose errno, which tells a thread that has ended from a forbidden one.
 */
static char *read_text(uint32_t thread)
{
    g_auto(Fd) file = proc_open(thread, "maps");
    if (file < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    char piece[BUFSIZ];
    ssize_t length;
    while ((length = read(file, piece, sizeof piece)) > 0)
        g_string_append_len(text, piece, length);
    return g_string_free(text, length < 0);
}

MemoryMap *memory_map_read(uint32_t thread)
{
    char *text = read_text(thread);
    if (!text)
        return NULL;
    MemoryMap *map = g_new(MemoryMap, 1);
    *map = (MemoryMap){.mappings = ARRAY_NEW(Mapping), .text = text};
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        const Mapping mapping = parse_mapping(line);
        g_array_append_val(map->mappings, mapping);
    }
    return map;
}

/* The kernel's struct procmap_query, from Linux 6.11. */
typedef struct {
    uint64_t size, query_flags, address;
    uint64_t from, to, flags, page_size, file_offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name, build_id;
} MapQuery;
#define IOCTL_QUERY _IOWR('f', 17, MapQuery)
enum { VMA_WRITABLE = 1 << 1, VMA_CODE = 1 << 2, VMA_SHARED = 1 << 3, QUERY_OR_NEXT = 1 << 4 };

static bool query_range(Fd file, Range addresses, GArray *mappings)
{
    while (!range_is_empty(addresses)) {
        MapQuery query = {
            .size = sizeof query, .query_flags = QUERY_OR_NEXT, .address = addresses.from};
        if (ioctl(file, IOCTL_QUERY, &query) != 0)
            return false;
        ARRAY_PUSH(mappings, Mapping, .addresses = {query.from, query.to},
                   .file_offset = query.file_offset, .device = makedev(query.major, query.minor),
                   .inode = query.inode, .path = "", .is_code = query.flags & VMA_CODE,
                   .is_writable = query.flags & VMA_WRITABLE,
                   .is_shared = query.flags & VMA_SHARED);
        addresses.from = query.to;
    }
    return true;
}

MemoryMap *memory_map_read_parts(uint32_t thread, const Range *parts, size_t count)
{
    g_auto(Fd) file = proc_open(thread, "maps");
    g_autoptr(MemoryMap) map = g_new0(MemoryMap, 1);
    map->mappings = ARRAY_NEW(Mapping);
    for (size_t i = 0; i < count; i++)
        if (!query_range(file, parts[i], map->mappings))
            return memory_map_read(thread);
    return g_steal_pointer(&map);
}

/* The mode of this link is that in which the file was opened. */
bool mapping_may_become_writable(uint32_t process, const Mapping *mapping)
{
    g_autofree char *link = g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, process,
                                            mapping->addresses.from, mapping->addresses.to);
    struct stat status;
    return mapping->is_writable || lstat(link, &status) != 0 || status.st_mode & S_IWUSR;
}

void memory_map_free(MemoryMap *map)
{
    g_array_unref(map->mappings);
    g_free(map->text);
    g_free(map);
}
