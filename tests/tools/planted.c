/* A long workload with one slip in it, and its checker.
 *
 *     planted run PROTOCOL COUNT [SLIP SEED [noisy]]
 *     planted check PROTOCOL
 *
 * A transaction is a string of steps, as in `protocols`. One of COUNT, which SEED picks, takes the
 * steps SLIP instead. With `noisy`, harmless steps on other files come between, at random.
 *
 * A legend says what each small letter does: a verb, a path in d/, and for some a second path, or a
 * page and a number of pages. A capital is an fsync of its small letter's path. In a path, # is the
 * transaction's number and < the one before, and % and ~ are their last bits. */
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096, ABSENT = -1, TORN = -2, PARTS = 16 };

static void must(bool has_worked)
{
    if (!has_worked) {
        perror("planted");
        exit(2);
    }
}

static const char *acks_path(void)
{
    return getenv("POWERCUT_ACKS") ?: "";
}

typedef struct {
    char text[64];
} Path;

static Path path_for(const char *pattern, int n)
{
    Path path = {"d/"};
    const int numbers[] = {n, n - 1, n % 2, (n + 1) % 2};
    static const char marks[] = "#<%~";
    for (char *at = path.text + 2; *pattern; pattern++) {
        const char *mark = strchr(marks, *pattern);
        at += mark ? sprintf(at, "%d", numbers[mark - marks]) : sprintf(at, "%c", *pattern);
    }
    return path;
}

/* The number alone, or that many whole pages that each begin with it. */
static void put(const char *path, int flags, off_t page, size_t pages, int number)
{
    int data[4 * PAGE / sizeof(int)] = {number};
    const size_t length = pages * PAGE ?: sizeof number;
    g_assert(length <= sizeof data);
    for (size_t i = 0; i < pages; i++)
        data[i * PAGE / sizeof(int)] = number;
    const int fd = open(path, O_WRONLY | O_CREAT | flags, 0600);
    must(pwrite(fd, data, length, page * PAGE) == (ssize_t)length && close(fd) == 0);
}

static void sync_path(const char *path, int (*call)(int))
{
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        fd = open(path, O_RDONLY | O_CREAT, 0600);
    must(call(fd) == 0 && close(fd) == 0);
}

static void act(const char *verb, const char *path, const char *second, size_t pages, int n)
{
    const off_t page = (off_t)strtol(second, NULL, 10);
    if (!strcmp(verb, "put"))
        put(path, 0, page, pages, n);
    else if (!strcmp(verb, "append"))
        put(path, O_APPEND, 0, pages, n);
    else if (!strcmp(verb, "rewrite"))
        put(path, O_TRUNC, 0, pages, n);
    else if (!strcmp(verb, "empty"))
        must(close(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600)) == 0);
    else if (!strcmp(verb, "fdatasync"))
        sync_path(path, fdatasync);
    else if (!strcmp(verb, "protect"))
        must(chmod(path, 0400) == 0);
    else if (!strcmp(verb, "mkdir"))
        must(mkdir(path, 0700) == 0);
    else if (!strcmp(verb, "remove"))
        must(remove(path) == 0 || (n == 1 && errno == ENOENT));
    else if (!strcmp(verb, "rename"))
        must(rename(path, path_for(second, n).text) == 0);
    else if (!strcmp(verb, "link"))
        must(link(path, path_for(second, n).text) == 0);
    else if (!strcmp(verb, "symlink"))
        must(symlink(path_for(second, n).text + strlen("d/"), path) == 0);
    else
        g_error("there is no verb '%s'", verb);
}

/* Every protocol has these too. */
#define COMMON_LEGEND                                                                              \
    ";a put db;b put db 1;d name .;j put journal;k remove db;l append log;n put next;"             \
    "r rename next db;t rewrite db;x append debug;y put statistics"

/* `legend` has a ; before each entry. A path that ends in {0-5} stands for six. */
static void step(const char *legend, char letter, int n)
{
    if (letter == '!') {
        put(acks_path(), O_APPEND, 0, 0, 0x0a6b6f20); /* " ok\n" */
        return;
    }
    const char *entry = strstr(legend, (char[]){';', g_ascii_tolower(letter), ' ', '\0'});
    g_assert(entry);
    g_autofree char *own = g_strndup(entry + 3, strcspn(entry + 3, ";"));
    g_autofree char *padded = g_strconcat(own, " 0 0", NULL);
    g_auto(GStrv) words = g_strsplit(padded, " ", -1);
    char *range = strchr(words[1], '{');
    const long first = range ? strtol(range + 1, NULL, 10) : 0;
    const long last = range ? strtol(strchr(range, '-') + 1, NULL, 10) : 0;
    for (long i = first; i <= last; i++) {
        g_autofree char *name =
            range ? g_strdup_printf("%.*s%ld", (int)(range - words[1]), words[1], i)
                  : g_strdup(words[1]);
        if (g_ascii_isupper(letter))
            sync_path(path_for(name, n).text, fsync);
        else
            act(words[0], path_for(name, n).text, words[2], strtoul(words[3], NULL, 10), n);
    }
}

static int get_at(const char *pattern, int n, off_t offset)
{
    int number;
    const int fd = open(path_for(pattern, n).text, O_RDONLY);
    const bool is_there = pread(fd, &number, sizeof number, offset) == sizeof number;
    close(fd);
    return is_there ? number : ABSENT;
}

static int get(const char *path)
{
    return get_at(path, 0, 0);
}

/* What the file's first pages all begin with. */
static int get_whole(const char *pattern, int n, int pages)
{
    const int first = get_at(pattern, n, 0);
    for (int page = 1; page < pages; page++)
        if (MAX(get_at(pattern, n, (off_t)page * PAGE), 0) != MAX(first, 0))
            return TORN;
    return first;
}

static bool is_replaced_whole(int acked)
{
    return get("db") >= acked;
}

static bool can_be_redone(int acked)
{
    const int first = get("db"), second = get_at("db", 0, PAGE), journal = get("journal");
    return MAX(journal, MIN(first, second)) >= acked && MIN(first, second) >= journal - 1 &&
           (first == second || journal >= MAX(first, second));
}

/* The `index`th number of a file, from 1. */
static int get_record(const char *path, int index)
{
    return get_at(path, 0, (index - 1) * (off_t)sizeof(int));
}

static bool has_its_record(int acked)
{
    const int head = get("db");
    return head >= acked && (!head || get_record("log", head) == head);
}

/* Whether db names a transaction that is late enough, and that one's pages are whole. */
static bool leads_to(const char *pattern, int pages, int acked)
{
    const int head = get("db");
    return head >= acked && (!head || get_whole(pattern, head, pages) == head);
}

static bool has_its_object(int acked)
{
    return leads_to("object.#", 1, acked);
}

static bool can_be_undone(int acked)
{
    const int undo = get("undo");
    return (undo > 0 ? undo - 1 : get_whole("db", 0, 2)) >= acked;
}

static bool has_its_slot(int acked)
{
    return leads_to("slot.%", 3, acked);
}

static bool can_be_mended(int acked)
{
    const int data = get_whole("db", 0, 2), copy = get_whole("buffer", 0, 2);
    return data == TORN ? copy >= MAX(get("db"), get_at("db", 0, PAGE)) : MAX(data, copy) >= acked;
}

static bool has_its_table(int acked)
{
    int head = MAX(acked, 1) - 1;
    while (get_record("manifest", head + 1) == head + 1)
        head++;
    return head >= acked && (!head || get_whole("table.#", head, 3) == head);
}

static bool is_delivered(int acked)
{
    const int last = get_at("new/#", acked, 0), next = get_at("new/#", acked + 1, 0);
    if (access(path_for("new/#", acked + 1).text, F_OK) == 0)
        return next == acked + 1;
    return !acked || last == acked;
}

static bool has_its_snapshot(int acked)
{
    struct stat link;
    const int first = get("current/f");
    return lstat("d/current", &link) != 0 ? !acked
                                          : first >= MAX(acked, 1) && first == get("current/g");
}

static bool can_be_replayed(int acked)
{
    return MAX(get("db"), MAX(get_record("wal", 1), get_record("wal", 2))) >= acked;
}

static bool is_protected(int acked)
{
    struct stat status;
    return is_replaced_whole(acked) &&
           (!get("db") || (stat("d/db", &status) == 0 && !(status.st_mode & S_IWUSR)));
}

static bool has_both_sides(int acked)
{
    const int commit = get("db"), left = get("left"), right = get("right");
    return commit >= acked && MAX(left, right) <= commit &&
           (!commit || ((left == commit || get("left.intent") == commit) &&
                        (right == commit || get("right.intent") == commit)));
}

static bool has_all_parts(int acked)
{
    const int head = get("db");
    for (int part = 0; head && part < PARTS; part++)
        if (get_at("part.#", part, 0) < head)
            return false;
    return head >= acked;
}

static bool has_its_group(int acked)
{
    for (int i = 0; acked && i < 3; i++)
        if (get_record("log", 3 * acked - i) != acked)
            return false;
    return true;
}

static bool has_a_superblock(int acked)
{
    return MAX(get_whole("super.0", 0, 2), get_whole("super.1", 0, 2)) >= MAX(acked, 1) || !acked;
}

typedef struct {
    const char *name, *steps;
    bool (*is_sound)(int acked);
    const char *legend, *first_steps;
} Protocol;

static const Protocol protocols[] = {
    {"rename", "nNrD!", is_replaced_whole},
    {"journal", "jJabA!", can_be_redone},
    {"log", "lLaA!", has_its_record},
    {"objects", "oODaAu!", has_its_object, ";o put object.#;u remove object.<"},
    {"undo", "jJDaAuD!", can_be_undone, ";j put undo;a put db 0 2;u remove undo"},
    {"shadow", "pqPaA!", has_its_slot,
     ";p put slot.% 0 2;q put slot.% 2 1;v put slot.~ 0 2;w put slot.% 3 1", "PVD"},
    {"doublewrite", "wWaA!", can_be_mended, ";w put buffer 0 2;v put buffer 2 2;a put db 0 2",
     "WD"},
    {"tables", "tsTDmMu!", has_its_table,
     ";t append table.# 0 2;s append table.# 0 1;m append manifest;u remove table.<", "MD"},
    {"maildir", "nNlEku!", is_delivered,
     ";n put tmp/#;c empty tmp/#;l link tmp/# new/#;k remove tmp/#;u remove new/<;e mkdir new;"
     "t mkdir tmp",
     "etD"},
    {"snapshot", "mfFgGMDsrDuvw!", has_its_snapshot,
     ";m mkdir snap.#;f put snap.#/f;g put snap.#/g;s symlink next snap.#;r rename next current;"
     "u remove snap.</f;v remove snap.</g;w remove snap.<"},
    {"checkpoint", "wW!aAeW", can_be_replayed, ";w append wal;e empty wal", "WD"},
    {"secret", "ncNrD!", is_protected, ";c protect next;e protect db;f fdatasync next"},
    {"transfer", "iIjJaAlrLR!", has_both_sides,
     ";i put left.intent;j put right.intent;l put left;r put right", "IJLRD"},
    {"batch", "pPaA!", has_all_parts,
     ";p put part.{0-15};f put part.{0-5};g put part.6;h put part.{7-14};i put part.15", "PD"},
    {"superblocks", "sS!tT", has_a_superblock, ";s put super.% 0 2;t put super.~ 0 2", "STD"},
    {"group", "lllL!", has_its_group, ";f fdatasync db"},
};

static void run(const Protocol *protocol, int count, const char *slip, GRand *random, bool is_noisy)
{
    g_autofree char *legend = g_strconcat(protocol->legend ?: "", COMMON_LEGEND, NULL);
    const int odd = g_rand_int_range(random, 2, count);
    for (const char *letter = protocol->first_steps ?: ""; *letter; letter++)
        step(legend, *letter, 0);
    for (int n = 1; n <= count; n++)
        for (const char *letter = n == odd && slip ? slip : protocol->steps; *letter; letter++) {
            step(legend, *letter, n);
            if (is_noisy && g_rand_int_range(random, 0, 4) == 0)
                step(legend, "xxxXyyY"[g_rand_int_range(random, 0, 7)], n);
        }
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 2 && i < G_N_ELEMENTS(protocols); i++) {
        if (strcmp(argv[2], protocols[i].name) != 0)
            continue;
        if (argc == 3) {
            struct stat acks;
            must(stat(acks_path(), &acks) == 0);
            return !protocols[i].is_sound((int)(acks.st_size / (off_t)sizeof(int)));
        }
        g_autoptr(GRand) random =
            g_rand_new_with_seed(argc > 5 ? (guint32)strtoul(argv[5], NULL, 10) : 1);
        run(&protocols[i], (int)strtol(argv[3], NULL, 10), argc > 4 ? argv[4] : NULL, random,
            argc > 6);
        return 0;
    }
    return 2;
}
