#include "trace/format/describe.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "util/array.h"
#include "util/text.h"

static char *path_or_former(const Trace *trace, const Tree *tree, Ino ino)
{
    char *path = tree_path(tree, ino);
    if (path)
        return path;
    const Life *life = &g_array_index(trace->lives, Life, ino);
    const Op *op = trace_op(trace, life->last_named);
    if (op->kind == OP_LINK && !op->name) /* its first name is still to come */
        op = trace_op(trace, life->born);
    const bool by_new_name = op->replaced == ino;
    g_autofree char *parent = path_or_former(trace, tree, by_new_name ? op->new_dir : op->dir);
    const char *name = by_new_name ? op->new_name : (op->name ?: "(unnamed)");
    return strcmp(parent, ".") == 0 ? g_strdup(name) : g_strconcat(parent, "/", name, NULL);
}

OpPaths op_paths(Cursor *cursor, Seq seq)
{
    const Op *op = trace_op(cursor->trace, seq);
    const Tree *tree = cursor_seek(cursor, seq - 1);
    OpPaths paths = {op->name ? tree_entry_path(tree, op->dir, op->name)
                              : path_or_former(cursor->trace, tree, op->ino),
                     NULL};
    if (op_has_new_name(op))
        paths.new_path = tree_entry_path(tree, op->new_dir, op->new_name);
    else if (op->kind == OP_SYMLINK)
        paths.new_path = g_strndup((const char *)op->data, op->length);
    return paths;
}

void op_paths_clear(OpPaths *paths)
{
    g_free(paths->path);
    g_free(paths->new_path);
}

char *op_ack_text(const Op *op)
{
    return g_strndup((const char *)op->data, op->length - (op->data[op->length - 1] == '\n'));
}

char *op_describe(Cursor *cursor, Seq seq)
{
    const Op *op = trace_op(cursor->trace, seq);
    g_auto(OpPaths) paths = op_paths(cursor, seq);
    g_autoptr(GString) text = g_string_new(op_kind_name(op->kind));
    if (op->kind == OP_ACK) {
        g_autofree char *promise = op_ack_text(op);
        g_string_append_printf(text, " \"%.200s\"", promise);
    } else if (!op_syncs_all(op) || op->ino != INO_ROOT) {
        g_string_append_printf(text, " %s", paths.path);
    }
    if (paths.new_path)
        g_string_append_printf(text, " -> %s", paths.new_path);
    if (op_types[op->kind].describe)
        op_types[op->kind].describe(text, op);
    return text_escape(text->str, -1, ESCAPE_ONE_LINE);
}

char *op_describe_actor(const Op *op)
{
    if (!op->pid)
        return g_strdup(op_is_sync(op) ? "some process" : "the kernel's writeback");
    g_autofree char *name = text_escape(op->actor ?: "a process", -1, ESCAPE_ONE_LINE);
    return g_strdup_printf("%s (pid %u)", name, op->pid);
}

char *stack_describe(const char *stack, unsigned frames)
{
    g_autofree char *trimmed = g_strchomp(g_strdup(stack));
    g_auto(GStrv) lines = g_strsplit(trimmed, "\n", (int)frames + 1);
    if (g_strv_length(lines) > frames)
        g_clear_pointer(&lines[frames], g_free);
    return g_strjoinv(" < ", lines);
}

typedef struct {
    const Tree *before, *after;
    GPtrArray *lines;
} TreeDiff;

static void describe_content(GString *text, const Inode *before, const Inode *after)
{
    uint8_t old_buffer[BLOCK_BYTES], new_buffer[BLOCK_BYTES];
    uint64_t count = 0, first = 0, last = 0;
    bool reads_zero = true;
    g_autoptr(GArray) ranges = extents_diff(before->content, after->content);
    ARRAY_EACH (Range, range, ranges) {
        const uint64_t end = MIN(range->to, MIN(before->size, after->size));
        for (uint64_t at = range->from; at < end; at += BLOCK_BYTES) {
            const Range chunk = {at, MIN(at + BLOCK_BYTES, end)};
            const uint8_t *old = extents_view(before->content, chunk, old_buffer);
            const uint8_t *new = extents_view(after->content, chunk, new_buffer);
            for (uint64_t i = 0; i < chunk.to - at; i++)
                if (old[i] != new[i]) {
                    first = count++ ? first : at + i;
                    last = at + i;
                    reads_zero &= new[i] == 0;
                }
        }
    }
    if (before->size != after->size)
        g_string_append_printf(text, ", has %" PRIu64 " bytes instead of %" PRIu64, after->size,
                               before->size);
    if (count)
        g_string_append_printf(
            text, ", %s in %" PRIu64 " byte%s from offset %" PRIu64 " to %" PRIu64,
            reads_zero ? "reads as zeros" : "differs", count, plural(count), first, last);
}

static void describe_entry(TreeDiff *diff, const char *path, Ino old_ino, Ino new_ino)
{
    const Inode *before = tree_inode(diff->before, old_ino);
    const Inode *after = tree_inode(diff->after, new_ino);
    g_autoptr(GString) text = g_string_new(NULL);
    if (!before || !after) {
        g_string_append(text, after ? ", is there but should not be" : ", is missing");
    } else {
        if (old_ino != new_ino)
            g_string_append(text, ", is another file");
        if (inode_compare(before, after) & DIFFERS_IN_MODE)
            g_string_append_printf(text, ", has mode %04o instead of %04o", after->mode & ALLPERMS,
                                   before->mode & ALLPERMS);
        if (inode_compare(before, after) & DIFFERS_IN_OWNER)
            g_string_append_printf(text, ", is owned by %u:%u", after->uid, after->gid);
        if (inode_compare(before, after) & DIFFERS_IN_XATTRS)
            g_string_append(text, ", has other extended attributes");
        describe_content(text, before, after);
    }
    if (text->len) {
        g_autofree char *shown = text_escape(path, -1, ESCAPE_ONE_LINE);
        g_ptr_array_add(diff->lines, g_strconcat(shown, text->str + 1, NULL));
    }
}

static void describe_directory(TreeDiff *diff, const char *prefix, Ino old_dir, Ino new_dir)
{
    MAP_EACH (Edge, entry, tree_inode(diff->before, old_dir)->entries) {
        g_autofree char *path = g_strconcat(prefix, entry.item->name, NULL);
        const Ino now = tree_lookup(diff->after, new_dir, entry.item->name);
        describe_entry(diff, path, entry.item->ino, now);
        if (now && S_ISDIR(tree_inode(diff->before, entry.item->ino)->mode)) {
            g_autofree char *inner = g_strconcat(path, "/", NULL);
            describe_directory(diff, inner, entry.item->ino, now);
        }
    }
    MAP_EACH (Edge, entry, tree_inode(diff->after, new_dir)->entries)
        if (!tree_lookup(diff->before, old_dir, entry.item->name)) {
            g_autofree char *path = g_strconcat(prefix, entry.item->name, NULL);
            describe_entry(diff, path, INO_NONE, entry.item->ino);
        }
}

static int compare_lines(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

GPtrArray *tree_describe_diff(const Tree *before, const Tree *after)
{
    TreeDiff diff = {before, after, g_ptr_array_new_with_free_func(g_free)};
    describe_entry(&diff, ".", INO_ROOT, INO_ROOT);
    describe_directory(&diff, "", INO_ROOT, INO_ROOT);
    g_ptr_array_sort(diff.lines, compare_lines);
    return diff.lines;
}
