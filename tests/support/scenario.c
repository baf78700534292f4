#include "tests/support/scenario.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "trace/format/writer.h"

enum { BLOCK = 4096 };

typedef struct {
    Fd file;
    Writer *writer;
    Tree tree;
    GHashTable *synced; /* paths that are held open with O_DSYNC */
} Author;

static Author author_new(void)
{
    Author author = {file_open_scratch(NULL), NULL, tree_new(), state_set_new()};
    author.writer = writer_new(author.file);
    writer_begin(author.writer, "/scenario", "scenario", true);
    return author;
}

static void author_clear(Author *author)
{
    tree_clear(&author->tree);
    writer_free(author->writer);
    fd_close(&author->file);
    g_hash_table_unref(author->synced);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Author, author_clear)

static bool commit(Author *author, Op op)
{
    op.pid = 1;
    op.uid = geteuid();
    op.gid = getegid();
    return writer_commit(author->writer, &author->tree, &op) == 0;
}

/* Sets dir, name and ino. */
static Op at_path(const Author *author, OpKind kind, const char *path)
{
    Op op = {.kind = kind, .dir = INO_ROOT, .name = path};
    for (const char *slash; (slash = strchr(op.name, '/')); op.name = slash + 1) {
        g_autofree char *name = g_strndup(op.name, (size_t)(slash - op.name));
        op.dir = tree_lookup(&author->tree, op.dir, name);
    }
    op.ino = strcmp(path, ".") == 0 ? INO_ROOT : tree_lookup(&author->tree, op.dir, op.name);
    return op;
}

static bool make(Author *author, OpKind kind, const char *path, uint32_t mode, const char *target)
{
    Op op = at_path(author, kind, path);
    op.ino = author->tree.last_ino + 1;
    op.mode = mode;
    op.data = (const uint8_t *)target;
    op.length = target ? strlen(target) : 0;
    return commit(author, op);
}

/* "AB" is a block of A and a block of B, and "A*100" is 100 bytes of A. Z stands for zeros. */
static bool write_letters(Author *author, const char *path, uint64_t offset, char *letters)
{
    g_autoptr(GString) data = g_string_new(NULL);
    while (*letters) {
        const char letter = *letters++;
        for (long count = *letters == '*' ? strtol(letters + 1, &letters, 10) : BLOCK; count > 0;
             count--)
            g_string_append_c(data, letter == 'Z' ? '\0' : letter);
    }
    Op op = {.kind = OP_WRITE,
             .ino = at_path(author, 0, path).ino,
             .offset = offset,
             .length = data->len,
             .data = (const uint8_t *)data->str};
    if (!commit(author, op))
        return false;
    op.kind = OP_DSYNC;
    op.data = NULL;
    return !g_hash_table_contains(author->synced, path) || commit(author, op);
}

static bool open_file(Author *author, char **words)
{
    const char *const *flags = (const char *const *)words + 2;
    const Ino ino = at_path(author, 0, words[1]).ino;
    if (g_strv_contains(flags, "dsync"))
        g_hash_table_add(author->synced, g_strdup(words[1]));
    if (!ino)
        return g_strv_contains(flags, "creat") &&
               make(author, OP_CREATE, words[1], S_IFREG | 0644, NULL);
    return !g_strv_contains(flags, "trunc") ||
           commit(author, (Op){.kind = OP_TRUNCATE, .ino = ino});
}

static bool perform_on_file(Author *author, OpKind kind, char **words, uint32_t mode)
{
    Op op = {.kind = kind, .ino = at_path(author, 0, words[1]).ino, .mode = mode};
    const Inode *inode = tree_inode(&author->tree, op.ino);
    if (!inode || S_ISLNK(inode->mode))
        return false;
    const uint64_t number = words[2] ? strtoull(words[2], NULL, 0) : 0;
    if (kind == OP_WRITE)
        return write_letters(author, words[1], number, words[3]);
    if (kind == OP_CHMOD)
        op.mode = (uint32_t)number;
    else if (kind == OP_TRUNCATE)
        op.length = number;
    else if (op_has_range(&op))
        op = (Op){.kind = kind,
                  .ino = op.ino,
                  .mode = mode,
                  .offset = number,
                  .length = strtoull(words[3], NULL, 0)};
    return commit(author, op);
}

static bool perform_op(Author *author, OpKind kind, char **words)
{
    if (kind == OP_SYNCFS)
        return commit(author, (Op){.kind = kind, .ino = INO_ROOT});
    Op op = at_path(author, kind, words[1]);
    g_autofree char *line = g_strconcat(words[1], "\n", NULL);
    switch (kind) {
    case OP_CREATE:
        return make(author, kind, words[1], S_IFREG | 0644, NULL) &&
               (!words[2] || write_letters(author, words[1], 0, words[2]));
    case OP_MKDIR:
        return make(author, kind, words[1], S_IFDIR | 0755, NULL);
    case OP_SYMLINK:
        return make(author, kind, words[2], S_IFLNK | 0777, words[1]);
    case OP_ACK:
        return commit(author, (Op){.kind = kind,
                                   .ino = INO_ACKS,
                                   .offset = tree_inode(&author->tree, INO_ACKS)->size,
                                   .length = strlen(line),
                                   .data = (const uint8_t *)line});
    default:
        if (op_has_new_name(&op)) {
            op.new_dir = at_path(author, 0, words[2]).dir;
            op.new_name = at_path(author, 0, words[2]).name;
        }
        return op_is_name(&op) ? commit(author, op) : perform_on_file(author, kind, words, 0);
    }
}

static bool perform(Author *author, const char *step)
{
    g_autofree char *text = g_strdup(step);
    g_auto(GStrv) words = g_strsplit(g_strstrip(text), " ", -1);
    if (!words[0] || strcmp(words[0], "setup:") == 0)
        return true;
    if (strcmp(words[0], "run:") == 0)
        return writer_start(author->writer) == 0;
    if (strcmp(words[0], "open") == 0)
        return open_file(author, words);
    if (strcmp(words[0], "close") == 0) {
        g_hash_table_remove(author->synced, words[1]);
        return true;
    }
    if (strcmp(words[0], "punch") == 0)
        return perform_on_file(author, OP_FALLOCATE, words,
                               FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
    return op_kind_named(words[0]) && perform_op(author, op_kind_named(words[0]), words);
}

/* NULL, or the first step that could not be done. */
static char *perform_all(Author *author, const char *text)
{
    g_autoptr(GRegex) comment = g_regex_new("#.*", 0, 0, NULL);
    g_autofree char *bare = g_regex_replace_literal(comment, text, -1, 0, "", 0, NULL);
    g_auto(GStrv) steps = g_strsplit_set(bare, "\n;", -1);
    for (char **step = steps; *step; step++)
        if (!perform(author, *step))
            return g_strdup(*step);
    return NULL;
}

Trace *scenario_trace(const char *text)
{
    g_auto(Author) author = author_new();
    const char *refused = perform_all(&author, text);
    if (refused)
        g_error("cannot do '%s'", refused);
    writer_finish(author.writer);
    return trace_open_fd(author.file, "scenario", NULL, NULL);
}

#define PICK(random, ...)                                                                          \
    (const char *[]){                                                                              \
        __VA_ARGS__}[g_rand_int_range(random, 0, G_N_ELEMENTS(((const char *[]){__VA_ARGS__})))]

static char *random_step(GRand *random, unsigned number)
{
    GString *step = g_string_new(
        PICK(random, "create F", "create F D", "write F N D", "write F N D", "write F N D",
             "truncate F N", "open F trunc", "open F dsync;write F N D;close F",
             "fallocate F N 6000", "punch F N 6000", "unlink F", "rename F G", "rename F G",
             "link F G", "exchange F G", "symlink x F", "mkdir P", "rmdir P", "rename P Q",
             "fsync F", "fsync F", "fdatasync F", "fsync P", "fsync .", "ack K", "ack K"));
    for (const char *hole = "FGPQN"; *hole; hole++) {
        const char *file = PICK(random, "a", "a", "b", "c", "d/a", "d/b", "e/a", "d/e/a");
        const char *directory = PICK(random, "d", "e", "d/e", "e/d");
        const char *offset = PICK(random, "0", "0", "100", "4096", "5000", "8192");
        g_string_replace(step, (char[]){*hole, '\0'},
                         *hole == 'N' ? offset : (*hole < 'P' ? file : directory), 0);
    }
    g_autofree char *ack = g_strdup_printf("k%u", number);
    g_string_replace(step, "K", ack, 0);
    const char letter = (char)('E' + number % 20);
    g_autofree char *data =
        g_strdup_printf("%c%s", letter, PICK(random, "", "", "*100", "*5000", "*100Z"));
    g_string_replace(step, "D", data, 0);
    return g_string_free(step, false);
}

char *scenario_random(uint32_t seed, unsigned steps)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    GString *text = g_string_new(
        PICK(random, "create a AB;mkdir d;create d/a C*5000;run:",
             "create a A*100;create b B;mkdir d;mkdir e;run:", "mkdir d;create a ABC;run:"));
    g_auto(Author) author = author_new();
    perform_all(&author, text->str);
    while (steps) {
        g_autofree char *step = random_step(random, steps);
        g_autofree char *refused = perform_all(&author, step);
        g_hash_table_remove_all(author.synced);
        if (!refused) {
            g_string_append_printf(text, ";%s", step);
            steps--;
        }
    }
    return g_string_free(text, false);
}
