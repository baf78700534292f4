/* A long workload with one slip in it, and its checker.
 *
 *     planted run PROTOCOL COUNT [SLIP SEED [noisy]]
 *     planted check PROTOCOL
 *
 * A transaction is a string of steps, as in `protocols`. One of COUNT, which SEED picks, takes the
 * steps SLIP instead. With `noisy`, harmless steps on other files come between, at random. */
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096 };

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

static void put(const char *path, int flags, off_t offset, int number)
{
    const int fd = open(path, O_WRONLY | O_CREAT | flags, 0600);
    must(pwrite(fd, &number, sizeof number, offset) == sizeof number && close(fd) == 0);
}

/* -1 if it is not there. */
static int get(const char *path, off_t offset)
{
    int number;
    const int fd = open(path, O_RDONLY);
    return pread(fd, &number, sizeof number, offset) == sizeof number ? number : -1;
}

static void sync_path(const char *path)
{
    const int fd = open(path, O_RDONLY | (strcmp(path, "d") ? O_CREAT : 0), 0600);
    must(fsync(fd) == 0 && close(fd) == 0);
}

static const char *object(int number)
{
    static char path[32];
    snprintf(path, sizeof path, "d/object.%d", number);
    return path;
}

/* A capital syncs what its small letter writes. */
static void step(char letter, int n)
{
    static const char *const paths[128] = {
        ['a'] = "d/db", ['j'] = "d/journal", ['l'] = "d/log",       ['n'] = "d/next",
        ['d'] = "d",    ['x'] = "d/debug",   ['y'] = "d/statistics"};
    const unsigned char small = (unsigned char)g_ascii_tolower(letter);
    const char *path = small == 'o' ? object(n) : paths[small];
    if (g_ascii_isupper(letter))
        sync_path(path);
    else if (letter == 'b')
        put("d/db", 0, PAGE, n);
    else if (letter == 'l' || letter == 'x')
        put(path, O_APPEND, 0, n);
    else if (letter == 't')
        put("d/db", O_TRUNC, 0, n);
    else if (letter == 'r')
        must(rename("d/next", "d/db") == 0);
    else if (letter == 'k')
        must(unlink("d/db") == 0);
    else if (letter == 'u')
        must(n == 1 || unlink(object(n - 1)) == 0);
    else if (letter == '!')
        put(acks_path(), O_APPEND, 0, 0x0a6b6f20); /* " ok\n" */
    else
        put(path, 0, 0, n);
}

static bool is_replaced_whole(int acked)
{
    return get("d/db", 0) >= acked;
}

static bool can_be_redone(int acked)
{
    const int first = get("d/db", 0), second = get("d/db", PAGE), journal = get("d/journal", 0);
    return MAX(journal, MIN(first, second)) >= acked && MIN(first, second) >= journal - 1 &&
           (first == second || journal >= MAX(first, second));
}

static bool has_its_record(int acked)
{
    const int head = get("d/db", 0);
    return head >= acked && (!head || get("d/log", (head - 1) * (off_t)sizeof head) == head);
}

static bool has_its_object(int acked)
{
    const int head = get("d/db", 0);
    return head >= acked && (!head || get(object(head), 0) == head);
}

static const struct {
    const char *name, *steps;
    bool (*is_sound)(int acked);
} protocols[] = {
    {"rename", "nNrD!", is_replaced_whole},
    {"journal", "jJabA!", can_be_redone},
    {"log", "lLaA!", has_its_record},
    {"objects", "oODaAu!", has_its_object},
};

static void run(const char *steps, int count, const char *slip, GRand *random, bool is_noisy)
{
    const int odd = g_rand_int_range(random, 2, count);
    for (int n = 1; n <= count; n++)
        for (const char *letter = n == odd && slip ? slip : steps; *letter; letter++) {
            step(*letter, n);
            if (is_noisy && g_rand_int_range(random, 0, 4) == 0)
                step("xxxXyyY"[g_rand_int_range(random, 0, 7)], n);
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
        run(protocols[i].steps, (int)strtol(argv[3], NULL, 10), argc > 4 ? argv[4] : NULL, random,
            argc > 6);
        return 0;
    }
    return 2;
}
