#include <inttypes.h>
#include <sys/stat.h>

#include "tests/support/scenario.h"
#include "util/array.h"

enum { CHANCE = 2 /* bytes that may be as stale ones are, and not be stale */ };

static void dump_runs(GString *line, const char *bytes, uint64_t size)
{
    g_string_append_printf(line, "=%" PRIu64 ":", size);
    for (uint64_t at = 0, end; at < size; at = end) {
        g_string_append(line, at ? "+" : "");
        for (end = at; end < size && (uint8_t)bytes[end] == *stale_bytes((Range){end, size}).bytes;)
            end++;
        if (end - at > CHANCE) {
            g_string_append_printf(line, "?*%" PRIu64, end - at);
            continue;
        }
        for (end = at; end < size && bytes[end] == bytes[at];)
            end++;
        if (bytes[at] && !g_ascii_isupper(bytes[at]))
            g_string_append_printf(line, "x%02x", (uint8_t)bytes[at]);
        else
            g_string_append_c(line, bytes[at] ?: '0');
        g_string_append_printf(line, "*%" PRIu64, end - at);
    }
}

static void dump_xattrs(GString *line, const Inode *inode)
{
    MAP_EACH (Xattr, xattr, inode->xattrs)
        g_string_append_printf(line, "{%s=%.*s}", xattr.item->name, (int)xattr.item->size,
                               xattr.item->value);
}

static int by_name(gconstpointer a, gconstpointer b)
{
    return strcmp(((const Edge *)a)->name, ((const Edge *)b)->name);
}

static void dump_directory(GString *line, const Tree *tree, Ino dir, const char *prefix,
                           GHashTable *first_names)
{
    g_autoptr(GArray) entries = ARRAY_NEW(Edge);
    MAP_EACH (Edge, entry, tree_inode(tree, dir)->entries)
        g_array_append_vals(entries, entry.item, 1);
    g_array_sort(entries, by_name);
    ARRAY_EACH (const Edge, entry, entries) {
        const Inode *inode = tree_inode(tree, entry->ino);
        g_autofree char *path =
            g_strconcat(prefix, entry->name, S_ISDIR(inode->mode) ? "/" : "", NULL);
        g_autofree char *content = inode_text(inode);
        const char *first = g_hash_table_lookup(first_names, GUINT_TO_POINTER(entry->ino));
        g_string_append_printf(line, " %s", path);
        if (first) {
            g_string_append_printf(line, "==%s", first);
            continue;
        }
        g_hash_table_insert(first_names, GUINT_TO_POINTER(entry->ino), g_strdup(path));
        dump_xattrs(line, inode);
        if (S_ISDIR(inode->mode))
            dump_directory(line, tree, entry->ino, path, first_names);
        else if (S_ISLNK(inode->mode))
            g_string_append_printf(line, "->%s", content);
        else
            dump_runs(line, content, inode->size);
    }
}

char *tree_dump(const Tree *tree)
{
    g_autofree char *acks = inode_text(tree_inode(tree, INO_ACKS));
    GString *line = g_string_new(NULL);
    g_string_printf(line, "[%s]", g_strdelimit(g_strchomp(acks), "\n", ','));
    g_autoptr(GHashTable) first_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    dump_directory(line, tree, INO_ROOT, "", first_names);
    return g_string_free(line, false);
}
