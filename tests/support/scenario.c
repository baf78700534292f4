#include "tests/support/scenario.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "trace/format/writer.h"

enum { BLOCK = 4096 };

typedef struct {
    Fd file;
    Writer *writer;
    Tree tree;
    GHashTable *synced;   /* by path: O_DSYNC or O_SYNC, if it is held open with one */
    GHashTable *nameless; /* by a word that begins with %: its Ino */
    int64_t time;
} Author;

static Author author_new(void)
{
    Author author = {.file = file_open_scratch(NULL),
                     .tree = tree_new(),
                     .synced = state_set_new(),
                     .nameless = state_set_new()};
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
    g_hash_table_unref(author->nameless);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Author, author_clear)

static bool commit(Author *author, Op op)
{
    op.pid = 1;
    op.time = ++author->time;
    if (op.kind != OP_CHOWN) {
        op.uid = geteuid();
        op.gid = getegid();
    }
    return writer_commit(author->writer, &author->tree, &op) == 0;
}

/* Sets dir, name and ino. A further volume has an absolute path, and a file with no name %NAME. */
static Op at_path(const Author *author, OpKind kind, const char *path)
{
    Op op = {.kind = kind, .dir = INO_ROOT, .name = path};
    if (*path == '%')
        return (Op){.kind = kind,
                    .ino = GPOINTER_TO_UINT(g_hash_table_lookup(author->nameless, path))};
    MAP_EACH (Edge, entry, tree_inode(&author->tree, INO_ROOT)->entries) {
        const char *root = entry.item->name;
        if (name_is_volume(root) && path_is_within(path, root) && path[strlen(root)])
            op = (Op){.kind = kind, .dir = entry.item->ino, .name = path + strlen(root) + 1};
    }
    for (const char *slash; !name_is_volume(op.name) && (slash = strchr(op.name, '/'));
         op.name = slash + 1) {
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
    const int flag = GPOINTER_TO_INT(g_hash_table_lookup(author->synced, path));
    op.mode = flag == O_SYNC;
    return !flag || commit(author, op);
}

static bool open_file(Author *author, char **words)
{
    const char *const *flags = (const char *const *)words + 2;
    const Ino ino = at_path(author, 0, words[1]).ino;
    if (g_strv_contains(flags, "dsync"))
        g_hash_table_insert(author->synced, g_strdup(words[1]), GINT_TO_POINTER(O_DSYNC));
    if (g_strv_contains(flags, "sync"))
        g_hash_table_insert(author->synced, g_strdup(words[1]), GINT_TO_POINTER(O_SYNC));
    if (!ino)
        return g_strv_contains(flags, "creat") &&
               make(author, OP_CREATE, words[1], S_IFREG | 0644, NULL);
    return !g_strv_contains(flags, "trunc") ||
           commit(author, (Op){.kind = OP_TRUNCATE, .ino = ino});
}

static bool change_xattr(Author *author, OpKind kind, char **words)
{
    const Ino ino = at_path(author, 0, words[1]).ino;
    g_autoptr(GBytes) data = xattr_pack((Xattr){.name = words[2],
                                                .value = (const uint8_t *)words[3],
                                                .size = words[3] ? strlen(words[3]) : 0});
    return ino && !S_ISLNK(tree_inode(&author->tree, ino)->mode) &&
           commit(author, (Op){.kind = kind,
                               .ino = ino,
                               .data = g_bytes_get_data(data, NULL),
                               .length = g_bytes_get_size(data)});
}

static bool make_nameless(Author *author, const char *word, const char *dir)
{
    const Ino ino = author->tree.last_ino + 1;
    if (!commit(author, (Op){.kind = OP_TMPFILE,
                             .ino = ino,
                             .dir = at_path(author, 0, dir).ino,
                             .mode = S_IFREG | 0644}))
        return false;
    g_hash_table_insert(author->nameless, g_strdup(word), GUINT_TO_POINTER(ino));
    return true;
}

/* "b", "w" and "a" are WAIT_BEFORE, WRITE and WAIT_AFTER. */
static uint32_t writeback_flags(const char *letters)
{
    return (strchr(letters, 'b') ? SYNC_FILE_RANGE_WAIT_BEFORE : 0) |
           (strchr(letters, 'w') ? SYNC_FILE_RANGE_WRITE : 0) |
           (strchr(letters, 'a') ? SYNC_FILE_RANGE_WAIT_AFTER : 0);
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
    if (kind == OP_CHMOD) {
        op.mode = (uint32_t)number;
    } else if (kind == OP_CHOWN) {
        op.uid = op.gid = (uint32_t)number;
    } else if (kind == OP_TRUNCATE || kind == OP_UTIMENS) {
        op.length = number;
    } else if (op_has_range(&op) || kind == OP_FAILED_SYNC) {
        op.offset = number;
        op.length = words[2] ? strtoull(words[3], NULL, 0) : MAX_FILE_SIZE;
        op.error = kind == OP_FAILED_SYNC ? EIO : 0;
    }
    return commit(author, op);
}

static bool perform_op(Author *author, OpKind kind, char **words)
{
    if (kind == OP_SYNCFS || kind == OP_SYNC)
        return commit(author, (Op){.kind = kind, .ino = at_path(author, 0, words[1] ?: ".").ino});
    Op op = at_path(author, kind, words[1]);
    g_autofree char *line = g_strconcat(words[1], "\n", NULL);
    switch (kind) {
    case OP_CREATE:
        return make(author, kind, words[1], S_IFREG | 0644, NULL) &&
               (!words[2] || write_letters(author, words[1], 0, words[2]));
    case OP_MKDIR:
        return make(author, kind, words[1], S_IFDIR | 0755, NULL);
    case OP_VOLUME:
        return make(author, kind, words[1], S_IFDIR | 0755, words[2]);
    case OP_TMPFILE:
        return make_nameless(author, words[1], words[2]);
    case OP_SETXATTR:
    case OP_REMOVEXATTR:
        return change_xattr(author, kind, words);
    case OP_SYNC_FILE_RANGE:
        return perform_on_file(author, kind, words, writeback_flags(words[4]));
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
    if (strcmp(words[0], "failed-syncfs") == 0)
        return commit(author, (Op){.kind = OP_FAILED_SYNC,
                                   .ino = at_path(author, 0, words[1]).ino,
                                   .mode = OP_SYNCFS,
                                   .length = MAX_FILE_SIZE,
                                   .error = EIO});
    if (strcmp(words[0], "reserve") == 0)
        return perform_on_file(author, OP_FALLOCATE, words, FALLOC_FL_KEEP_SIZE);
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

/* What random scenarios are made of. In a step, F and G stand for files, P and Q for directories,
 * N for an offset, L for a length, D for data and K for an ack. A word listed twice is twice as
 * likely. Tests count on what each seed gives, so a new word needs a new vocabulary. */
typedef struct {
    const char *const *setups, *const *steps, *const *files, *const *offsets;
    const char *const *data; /* what follows the letter */
    const char *length;
} Vocabulary;

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *pick(GRand *random, const char *const *words)
{
    return words[g_rand_int_range(random, 0, (int)g_strv_length((char **)words))];
}

static char *random_step(GRand *random, const Vocabulary *words, unsigned number)
{
    GString *step = g_string_new(pick(random, words->steps));
    for (const char *hole = "FGPQN"; *hole; hole++) {
        const char *file = pick(random, words->files);
        const char *directory = pick(random, WORDS("d", "e", "d/e", "e/d"));
        const char *offset = pick(random, words->offsets);
        g_string_replace(step, (char[]){*hole, '\0'},
                         *hole == 'N' ? offset : (*hole < 'P' ? file : directory), 0);
    }
    g_string_replace(step, "L", words->length, 0);
    g_autofree char *ack = g_strdup_printf("k%u", number);
    g_string_replace(step, "K", ack, 0);
    const char letter = (char)('E' + number % 20);
    g_autofree char *data = g_strdup_printf("%c%s", letter, pick(random, words->data));
    g_string_replace(step, "D", data, 0);
    return g_string_free(step, false);
}

static char *random_scenario(uint32_t seed, unsigned steps, const Vocabulary *words)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    GString *text = g_string_new(pick(random, words->setups));
    g_auto(Author) author = author_new();
    perform_all(&author, text->str);
    while (steps) {
        g_autofree char *step = random_step(random, words, steps);
        const int64_t before = author.time;
        g_autofree char *refused = perform_all(&author, step);
        g_hash_table_remove_all(author.synced);
        if (!refused) {
            g_string_append_printf(text, ";%s", step);
            steps--;
        } else if (author.time > before + 1) { /* a part of it was done */
            author_clear(&author);
            author = author_new();
            perform_all(&author, text->str);
        }
    }
    return g_string_free(text, false);
}

static const Vocabulary general = {
    .setups = WORDS("create a AB;mkdir d;create d/a C*5000;run:",
                    "create a A*100;create b B;mkdir d;mkdir e;run:", "mkdir d;create a ABC;run:"),
    .steps = WORDS("create F", "create F D", "write F N D", "write F N D", "write F N D",
                   "truncate F N", "open F trunc", "open F dsync;write F N D;close F",
                   "fallocate F N L", "punch F N L", "unlink F", "rename F G", "rename F G",
                   "link F G", "exchange F G", "symlink x F", "mkdir P", "rmdir P", "rename P Q",
                   "fsync F", "fsync F", "fdatasync F", "fsync P", "fsync .", "ack K", "ack K"),
    .files = WORDS("a", "a", "b", "c", "d/a", "d/b", "e/a", "d/e/a"),
    .offsets = WORDS("0", "0", "100", "4096", "5000", "8192"),
    .data = WORDS("", "", "*100", "*5000", "*100Z"),
    .length = "6000"};

char *scenario_random(uint32_t seed, unsigned steps)
{
    return random_scenario(seed, steps, &general);
}

char *scenario_random_syncs(uint32_t seed, unsigned steps, uint32_t sector)
{
    g_assert(sector == MIN_SECTOR || sector == BLOCK);
    /* All lies around the end of the first page, so that an msync takes only a part. */
    const Vocabulary small = {
        .setups = WORDS("create a AB*1024;mkdir d;run:", "create a A*3700;create b B;mkdir d;run:"),
        .offsets = WORDS("3584", "3584", "3700", "4096", "4200", "4608"),
        .data = WORDS("*512", "*512", "*100", "*600", "*100Z*512"),
        .length = "1000"};
    Vocabulary words = sector == BLOCK ? general : small;
    words.files = WORDS("a", "a", "a", "a", "b", "d/a");
    /* A sync is followed by an ack, without which what it left undone is an earlier cut's state. */
    words.steps =
        WORDS("create F", "write F N D", "write F N D", "write F N D", "write F N D", "write F N D",
              "truncate F N", "fallocate F N L", "punch F N L", "rename F G", "link F G", "mkdir P",
              "chmod F 0600", "chmod F 0755", "chmod P 0700", "chown F 7", "chown F 8", "chown P 7",
              "open F dsync;write F N D;close F;ack K", "open F sync;write F N D;close F;ack K",
              "msync F 0 4096;ack K", "msync F 4096 4096;ack K", "fsync F;ack K", "fsync F;ack K",
              "fdatasync F;ack K", "fsync P;ack K", "fsync .;ack K", "syncfs;ack K",
              "failed-sync F", "failed-sync F", "failed-sync F 4096 4096", "failed-syncfs .",
              "write F N D;failed-sync F 4200 100;fsync F;ack K");
    return random_scenario(seed, steps, &words);
}

char *scenario_random_features(uint32_t seed, unsigned steps)
{
    Vocabulary words = general;
    words.setups =
        WORDS("create a A;setxattr a user.p 0;mkdir d;volume /v;create /v/a B*100;run:",
              "create a;truncate a 8192;create b;fallocate b 0 8192;volume /v;mkdir /v/d;run:");
    words.files = WORDS("a", "a", "a", "b", "d/a", "/v/a", "/v/a", "/v/d/a");
    words.steps = WORDS("create F", "write F N D", "write F N D", "truncate F N", "punch F N L",
                        "rename F G", "unlink F", "setxattr F user.p K", "setxattr F user.q K",
                        "removexattr F user.p", "tmpfile %t .;write %t 0 D;link %t F",
                        "tmpfile %t /v;write %t 0 D;setxattr %t user.p K;fsync %t;link %t F",
                        "write F N D;sync_file_range F 0 16384 bwa",
                        "write F N D;sync_file_range F 0 16384 w;sync_file_range F 0 16384 b",
                        "sync_file_range F 4096 4096 wa", "fsync F;ack K", "fsync F;ack K",
                        "fdatasync F;ack K", "fsync .;ack K", "fsync /v;ack K", "syncfs .;ack K",
                        "syncfs /v;ack K", "sync;ack K");
    return random_scenario(seed, steps, &words);
}

#define SEGMENT(digit) "00000001000000000000000" #digit
#define STATUS(digit, suffix) "archive_status/" SEGMENT(digit) suffix

char *scenario_random_wal(uint32_t seed, unsigned steps)
{
    Vocabulary words = general;
    words.setups = WORDS(
        "mkdir archive_status;create " SEGMENT(1) " AB;create " SEGMENT(2) " AA;create t AB;run:",
        "mkdir archive_status;create " SEGMENT(1) " AB;create " STATUS(1,
                                                                       ".done") ";create t A;run:",
        "create " SEGMENT(1) " AA;create t AA;run:");
    words.files = WORDS(SEGMENT(1), SEGMENT(1), SEGMENT(2), "t");
    words.offsets = WORDS("0", "0", "100", "4096");
    words.data = WORDS("", "*100", "*100Z");
    words.length = "4096";
    words.steps = WORDS(
        "write F N D", "write F N D;fdatasync F", "write F N D;fdatasync F", "write F 0 A;fsync F",
        "open F dsync;write F N D;close F", "write F N D;failed-sync F", "create F DD",
        "rename F G", "rename F G", "rename F G;fsync G;fsync .", "link F G", "exchange F G",
        "unlink F", "truncate F N", "truncate F 8192", "punch F N L", "fsync F", "fsync .",
        "fsync .", "syncfs", "mkdir archive_status", "fsync archive_status",
        "create " STATUS(1, ".ready"), "create " STATUS(2, ".ready"), "create " STATUS(2, ".done"),
        "rename " STATUS(1, ".ready") " " STATUS(1, ".done") ";fsync archive_status",
        "unlink " SEGMENT(1) ";unlink " STATUS(1, ".done"), "unlink " STATUS(1, ".done"));
    return random_scenario(seed, steps, &words);
}
