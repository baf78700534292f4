#include "fs/process/memory_map.h"

#include <stdio.h>
#include <string.h>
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

void memory_map_free(MemoryMap *map)
{
    g_array_unref(map->mappings);
    g_free(map->text);
    g_free(map);
}
