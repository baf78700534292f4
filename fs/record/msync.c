#include "fs/record/msync.h"

#include <stdio.h>
#include <sys/syscall.h>

#include "fs/stacks/maps.h"

enum { PAGE = 4096, PATIENCE = 2000 };

static char *read_proc(uint32_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

/* The addresses given to msync; empty for any other call. */
static Range synced_addresses(uint32_t pid)
{
    for (int attempt = 0; attempt < PATIENCE; attempt++) {
        g_autofree char *call = read_proc(pid, "syscall");
        if (call && g_str_has_prefix(call, "running")) {
            g_usleep(20); /* not yet asleep */
            continue;
        }
        char *rest;
        if (!call || strtol(call, &rest, 10) != SYS_msync)
            break;
        const uint64_t start = strtoull(rest, &rest, 16), length = strtoull(rest, NULL, 16);
        return (Range){start, start + (length + PAGE - 1) / PAGE * PAGE};
    }
    return (Range){0, 0};
}

/* The part of the file that is mapped at `addresses`; empty if that is not known. */
static Range mapped_range(uint32_t pid, Ino ino, Range addresses)
{
    g_autofree char *maps = range_is_empty(addresses) ? NULL : read_proc(pid, "maps");
    g_auto(GStrv) lines = g_strsplit(maps ?: "", "\n", -1);
    Range range = {UINT64_MAX, 0};
    for (char **line = lines; *line && **line; line++) {
        const Mapping mapping = parse_mapping(*line);
        const Range part = range_overlap(mapping.addresses, addresses);
        if (mapping.inode != ino || range_is_empty(part))
            continue;
        range.from = MIN(range.from, mapping.file_offset + part.from - mapping.addresses.from);
        range.to = MAX(range.to, mapping.file_offset + part.to - mapping.addresses.from);
    }
    return range;
}

Range msync_range_of(uint32_t pid, Ino ino)
{
    return mapped_range(pid, ino, synced_addresses(pid));
}
