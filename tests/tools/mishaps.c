/* mishaps FIRST-LAST WORK [PREFIX...]: for each seed, records a random workload on a random tree in
 * WORK, while others edit it and powercut is killed or runs out of room, until a restore succeeds.
 * Then nothing may be lost. It needs root. With a PREFIX, which must make its command user 65534,
 * powercut and the workload run under that. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "fs/fuse/fs.h"
#include "trace/disk/import.h"
#include "trace/disk/xattrs.h"
#include "trace/format/trace.h"
#include "trace/tree/digest.h"
#include "util/array.h"
#include "util/text.h"

/* A real file at one moment. */
typedef struct {
    char *path;
    struct stat status;
    Hash content, xattrs;
} Sighting;

/* What somebody else did to a real inode, which must last. */
typedef struct {
    Fd fd; /* so that its number is not used again */
    Sighting after;
    bool is_of_content;
} Edit;

typedef struct {
    uint32_t seed;
    GRand *random;
    char *prefix;
    Fd real; /* the directory under the mount */
    GArray *edits;
    GHashTable *consumed; /* contents that an edit replaced */
    unsigned edit_count, mishap_count;
} Trial;

#define require(trial, condition, format, ...)                                                     \
    ((condition) ? (void)0 : errx(1, "seed %u: " format, (trial)->seed, ##__VA_ARGS__))

static int below(const Trial *trial, int bound)
{
    return g_rand_int_range(trial->random, 0, bound);
}

G_GNUC_PRINTF(1, 2) static pid_t start(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GPid pid = 0;
    if (!g_spawn_async(NULL, (char *[]){"/bin/bash", "-c", command, NULL}, NULL,
                       G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &pid, NULL))
        errx(2, "cannot run %s", command);
    return pid;
}

static int finish(pid_t pid)
{
    int status = -1;
    waitpid(pid, &status, 0);
    return status;
}

/* Each line is taken, or not, at random. */
static char *choose_lines(const Trial *trial, const char *const *lines, size_t count)
{
    GString *script = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        if (below(trial, 3))
            g_string_append_printf(script, "%s\n", lines[i]);
    return g_string_free(script, false);
}

static void make_tree(const Trial *trial)
{
    static const char *const lines[] = {
        "seq 3000 >a",
        "seq 9000 >b; ln b ../outside",
        "echo c >c; setfattr -n user.tag -v c c",
        "mkdir -p d/e",
        "seq 70 >d/a; ln d/a d/b",
        "seq 5 >d/e/a; setfacl -m u:7:r d/e/a",
        "ln -s a e",
        "echo idle >d/idle",
        "echo idle >idle; chmod 600 idle; setfacl -m u:7:rw idle; setfattr -n user.tag -v i idle; "
        "ln idle ../idle",
        "mkdir -p quiet/sub; setfacl -d -m u:7:r quiet; echo q >quiet/sub/q",
        "fallocate -l 64K reserved",
        "truncate -s 1G sparse",
        "head -c 20K /dev/zero >zeros",
        "seq 2000 >locked; chmod 444 locked",
        "mkdir shut; echo k >shut/k; echo l >shut/l; chmod 555 shut",
        "echo 1 >one; echo 2 >two",
        "mkfifo fifo"};
    g_autofree char *script = choose_lines(trial, lines, G_N_ELEMENTS(lines));
    const int owner = *trial->prefix ? 65534 : 0;
    finish(start("exec 2>/dev/null; rm -rf w; mkdir -p w/d; cd w/d; %s chown -hR %d:%d ..; echo x "
                 ">capable; setcap cap_net_raw+ep capable;"
                 "echo f | tee foreign theirs >shared; chmod 666 shared; mkdir den; echo f >den/f; "
                 "chown -R 7:7 foreign theirs shared den",
                 script, owner, owner));
}

static pid_t start_workload(const Trial *trial)
{
    static const char *const lines[] = {
        "chmod u+w locked; echo more >>locked; chmod u-w locked",
        "chmod u+w shut; echo n >shut/n; mv shut/k shut/m; chmod u-w shut",
        "mv shut closed",
        "echo mine >>shared",
        "mv den lair",
        "rm -f theirs",
        "mv one swap; mv two one; mv swap two",
        "mkdir -p new/inner; echo n >new/inner/n; ln new/inner/n n; chmod 500 new/inner new",
        "echo w >blind; chmod 200 blind",
        "echo r | dd of=reserved conv=notrunc",
        "echo s >>sparse",
        "fallocate -p -l 8K zeros",
        "mv quiet/sub sub; rmdir quiet",
        "setfattr -n user.new -v n c; setfattr -x user.tag c",
        "setfacl -m u:8:r b",
        "chmod 750 .",
        "chmod u+w locked shut; echo again | tee -a locked >shut/again"};
    g_autofree char *script = choose_lines(trial, lines, G_N_ELEMENTS(lines));
    g_autofree char *quoted = g_shell_quote(script);
    return start("exec &>/dev/null; %s sh -c 'cd d && test -e " ACKS_NAME
                 " && random_calls %u %d . && eval \"$1\"' sh %s",
                 trial->prefix, trial->seed, below(trial, 300), quoted);
}

static Hash hash_content(Fd dir, const char *name, const struct stat *status)
{
    enum { LARGEST = 1 << 20 }; /* of a larger file, the end */
    g_autofree char *bytes = g_malloc(LARGEST);
    g_auto(Fd) fd = S_ISREG(status->st_mode) ? file_open_unnoticed(dir, name, 0) : -1;
    const ssize_t size = S_ISLNK(status->st_mode)
                             ? readlinkat(dir, name, bytes, LARGEST)
                             : pread(fd, bytes, LARGEST, MAX(status->st_size - LARGEST, 0));
    return hash_bytes(bytes, (size_t)MAX(size, 0));
}

static Hash hash_inode_content(const Inode *inode)
{
    enum { LARGEST = 1 << 20 };
    g_autofree uint8_t *buffer = g_malloc(LARGEST);
    const Range end = {inode->size - MIN(inode->size, (uint64_t)LARGEST), inode->size};
    return hash_bytes(extents_view(inode->content, end, buffer), end.to - end.from);
}

static Sighting sight(const Trial *trial, const char *path)
{
    Sighting seen = {.path = (char *)g_intern_string(path)};
    g_auto(RealXattrs) xattrs;
    require(trial,
            real_xattrs_read(&xattrs, trial->real, path) &&
                fstatat(trial->real, path, &seen.status, AT_SYMLINK_NOFOLLOW) == 0,
            "cannot read %s", path);
    seen.content = hash_content(trial->real, path, &seen.status);
    seen.xattrs = inode_hash_xattrs(&xattrs.holder);
    return seen;
}

static void sight_below(const Trial *trial, const char *path, GArray *all)
{
    g_auto(Fd) dir = openat(trial->real, path, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    g_autoptr(GPtrArray) names = dir < 0 ? NULL : file_list(dir);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *inner = g_build_filename(path, names->pdata[i], NULL);
        g_array_append_vals(all, (Sighting[]){sight(trial, inner)}, 1);
        sight_below(trial, inner, all);
    }
}

static GArray *sight_all(const Trial *trial)
{
    GArray *all = ARRAY_NEW(Sighting);
    sight_below(trial, ".", all);
    return all;
}

static void forget_edits_of(const Trial *trial, const Sighting *victim)
{
    for (guint i = trial->edits->len; i-- > 0;)
        if (g_array_index(trial->edits, Edit, i).after.status.st_ino == victim->status.st_ino)
            g_array_remove_index(trial->edits, i);
}

static void edit_from_outside(Trial *trial)
{
    enum { APPEND, OVERWRITE, REPLACE, REMOVE, CHMOD, ADD, ADD_RIVAL, WAYS };
    static const char *const rivals[] = {"a", "c", "n", "blind", "new", "closed", "sub"};
    g_autoptr(GArray) all = sight_all(trial);
    const Sighting victim = g_array_index(all, Sighting, below(trial, (int)all->len));
    const int way = S_ISDIR(victim.status.st_mode) ? ADD : below(trial, WAYS);
    g_autofree char *token = g_strdup_printf("outside-%u", trial->edit_count);
    g_autofree char *path =
        way == ADD_RIVAL ? g_strdup(rivals[below(trial, G_N_ELEMENTS(rivals))])
        : way == ADD
            ? g_build_filename(S_ISDIR(victim.status.st_mode) ? victim.path : ".", token, NULL)
            : g_strdup(victim.path);
    if (strstr(path, RESERVED_PREFIX) || (way < ADD && !S_ISREG(victim.status.st_mode)))
        return;
    trial->edit_count++;
    if (way < ADD) {
        forget_edits_of(trial, &victim);
        g_hash_table_add(trial->consumed, hash_key(victim.content));
    }
    if (way == REPLACE || way == REMOVE)
        unlinkat(trial->real, path, 0);
    const int flags =
        way == APPEND ? O_APPEND : (way == OVERWRITE || way == CHMOD ? 0 : O_CREAT | O_EXCL);
    const Fd fd =
        way == REMOVE ? -1 : openat(trial->real, path, O_WRONLY | O_CLOEXEC | flags, 0644);
    if (fd < 0)
        return;
    require(trial, way == CHMOD ? fchmod(fd, 0645) == 0 : dprintf(fd, "%s\n", token) > 0,
            "cannot edit %s", path);
    ARRAY_PUSH(trial->edits, Edit, .fd = fd, .after = sight(trial, path),
               .is_of_content = way != CHMOD);
}

static void let_others_edit(Trial *trial)
{
    for (int count = trial->seed % 2 ? below(trial, 4) : 0; count > 0; count--)
        edit_from_outside(trial);
}

/* What to put before powercut so that one of its calls is its last, or finds the disk full. */
static char *choose_mishap(const Trial *trial)
{
    static const char *const calls[] = {"renameat",  "renameat2", "unlinkat",  "linkat",
                                        "mkdirat",   "symlinkat", "mknodat",   "pwrite64",
                                        "ftruncate", "fchmodat",  "fchownat",  "utimensat",
                                        "syncfs",    "fsync",     "fallocate", "lsetxattr"};
    const char *call = calls[below(trial, G_N_ELEMENTS(calls))];
    const char *fate = below(trial, 3) ? "signal=KILL" : "error=ENOSPC";
    /* The search for leaks cannot run under a tracer. */
    return g_strdup_printf("env ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -D -qq -o "
                           "/dev/null -e trace='?%s' -e inject='?%s':%s:when=%d",
                           call, call, fate, 1 + below(trial, 1 << below(trial, 4)));
}

/* True if a file that the workload synced is due to come back. */
static bool record(Trial *trial, const char *directory)
{
    g_autofree char *mishap = choose_mishap(trial);
    const int limit = below(trial, 6) ? 1 << 30 : 100 + below(trial, 300);
    const pid_t recorder = start("ulimit -f %d; exec %s %s powercut mount d -o t 2>>log", limit,
                                 trial->prefix, mishap);
    while (!fs_is_mounted(directory)) {
        if (waitpid(recorder, NULL, WNOHANG) > 0)
            return false;
        g_usleep(1000);
    }
    const bool has_synced =
        finish(start("%s sh -c 'echo precious >d/synced && sync d/synced' 2>/dev/null",
                     trial->prefix)) == 0;
    const pid_t workload = start_workload(trial);
    const bool is_cut_short = below(trial, 4) == 0;
    if (is_cut_short) {
        g_usleep((gulong)below(trial, 20 * 1000));
        kill(recorder, SIGKILL);
    }
    finish(workload);
    let_others_edit(trial);
    kill(recorder, SIGTERM);
    trial->mishap_count += finish(recorder) != 0;
    return has_synced;
}

static void restore(Trial *trial)
{
    for (int attempt = 0; attempt < 6; attempt++) {
        let_others_edit(trial);
        g_autofree char *mishap = choose_mishap(trial);
        if (finish(start("exec %s %s powercut restore d 2>>log", trial->prefix, mishap)) == 0)
            return;
        trial->mishap_count++;
    }
    require(trial, finish(start("%s powercut restore d 2>>log", trial->prefix)) == 0,
            "restore fails");
}

static const Sighting *find_inode(const GArray *all, ino_t ino)
{
    ARRAY_EACH (const Sighting, seen, all)
        if (seen->status.st_ino == ino)
            return seen;
    return NULL;
}

static Ino find_path(const Tree *tree, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path + strlen("./"), "/", -1);
    Ino ino = INO_ROOT;
    for (char **name = names; *name; name++)
        ino = tree_lookup(tree, ino, *name);
    return ino;
}

static void check_untouched(const Trial *trial, const GArray *before, const GArray *now,
                            const Tree *first, const Tree *last)
{
    ARRAY_EACH (const Sighting, old, before) {
        const Ino ino = find_path(first, old->path);
        const bool is_edited = g_hash_table_contains(trial->consumed, &old->content) ||
                               (S_ISDIR(old->status.st_mode) && trial->edit_count);
        if (is_edited || inode_compare(tree_inode(first, ino), tree_inode(last, ino)))
            continue;
        const Sighting *new = find_inode(now, old->status.st_ino);
        require(trial, new, "%s is gone, though nobody touched it", old->path);
        const struct stat *a = &old->status, *b = &new->status;
        require(trial,
                new->content == old->content &&new->xattrs == old->xattrs &&
                    a->st_mode == b->st_mode && a->st_uid == b->st_uid && a->st_gid == b->st_gid &&
                    a->st_nlink == b->st_nlink &&
                    a->st_blocks == b->st_blocks &&time_from_timespec(a->st_mtim) ==
                        time_from_timespec(b->st_mtim),
                "%s has changed, though nobody touched it", old->path);
    }
}

static void check_edits(const Trial *trial, const GArray *now)
{
    ARRAY_EACH (const Edit, edit, trial->edits) {
        const Sighting *new = find_inode(now, edit->after.status.st_ino);
        require(trial,
                new && (edit->is_of_content ? new->content == edit->after.content
                                            : new->status.st_mode == edit->after.status.st_mode),
                "an edit of %s from outside is lost", edit->after.path);
    }
}

static bool has_content(const Trial *trial, const GArray *now, Hash content)
{
    ARRAY_EACH (const Sighting, seen, now)
        if (seen->content == content)
            return true;
    return g_hash_table_contains(trial->consumed, &content);
}

static void check_workload_survives(const Trial *trial, const GArray *now, const Tree *last)
{
    MAP_EACH (Inode, inode, last->inodes) {
        g_autofree char *path = tree_path(last, (Ino)inode.key);
        if (inode.item->name_count && S_ISREG(inode.item->mode))
            require(trial, has_content(trial, now, hash_inode_content(inode.item)),
                    "the workload's %s is nowhere", path);
    }
}

static void check_is_exactly(const Trial *trial, const GArray *now, const Tree *last)
{
    g_auto(Fd) scratch = file_open_scratch(NULL);
    g_autoptr(Writer) writer = writer_new(scratch);
    g_auto(Tree) found = tree_new();
    require(trial, tree_import(&found, writer, trial->real, NULL, NULL),
            "cannot read the directory");
    g_autoptr(Digester) digester = digester_new();
    require(trial, digester_digest(digester, &found) == digester_digest(digester, last),
            "it is not as the workload left it");
    ARRAY_EACH (const Sighting, seen, now) {
        const Inode *inode = tree_inode(last, find_path(last, seen->path));
        require(trial,
                !S_ISREG(inode->mode) ||
                    inode->allocated == (uint64_t)seen->status.st_blocks * S_BLKSIZE,
                "%s has %ld blocks for %lu bytes", seen->path, seen->status.st_blocks,
                inode->allocated);
        /* Only its owner can set the times of a file. */
        require(trial,
                inode->mtime == time_from_timespec(seen->status.st_mtim) ||
                    (*trial->prefix && inode->uid != 65534),
                "%s has another time", seen->path);
    }
}

static void check(const Trial *trial, const GArray *before, bool has_synced)
{
    g_autoptr(GArray) now = sight_all(trial);
    ARRAY_EACH (const Sighting, seen, now)
        require(trial, !strstr(seen->path, "/" RESERVED_PREFIX), "%s is left", seen->path);
    check_edits(trial, now);
    require(trial, !has_synced || has_content(trial, now, hash_text("precious\n")),
            "a synced file is lost");
    g_autoptr(Trace) trace = trace_open("t", NULL);
    if (!trace) {
        ARRAY_EACH (const Sighting, old, before)
            require(trial, has_content(trial, now, old->content), "%s is lost, with no recording",
                    old->path);
        return;
    }
    g_auto(Cursor) cursor = cursor_new(trace);
    const Tree *last = cursor_seek(&cursor, trace->last);
    require(trial, !trace->damage, "the trace is damaged");
    check_untouched(trial, before, now, trace_start(trace), last);
    check_workload_survives(trial, now, last);
    if (!trial->edit_count)
        check_is_exactly(trial, now, last);
}

static void close_edit(void *edit)
{
    fd_close(&((Edit *)edit)->fd);
}

static void run_trial(Trial *trial, const char *work)
{
    g_autoptr(GRand) random = trial->random = g_rand_new_with_seed(trial->seed);
    g_autoptr(GArray) edits = trial->edits = ARRAY_NEW(Edit);
    g_autoptr(GHashTable) consumed = trial->consumed = hash_table_new(NULL);
    g_array_set_clear_func(edits, close_edit);
    require(trial, chdir(work) == 0, "no %s", work);
    make_tree(trial);
    require(trial, chdir("w") == 0, "no tree");
    g_autofree char *directory = path_resolve("d");
    g_auto(Fd) real = trial->real = open("d", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GArray) before = sight_all(trial);
    const bool has_synced = record(trial, directory);
    restore(trial);
    check(trial, before, has_synced);
}

int main(int count, char **words)
{
    char *rest = NULL;
    const uint32_t first = count < 3 ? 0 : (uint32_t)strtoul(words[1], &rest, 10);
    if (!rest || *rest != '-')
        errx(2, "usage: mishaps FIRST-LAST WORK [PREFIX...]");
    g_autofree char *prefix = text_shell_command(words + 3);
    g_autofree char *work = path_resolve(words[2]);
    unsigned edits = 0, mishaps = 0;
    for (uint32_t seed = first; seed <= strtoul(rest + 1, NULL, 10); seed++) {
        Trial trial = {.seed = seed, .prefix = prefix};
        run_trial(&trial, work);
        edits += trial.edit_count;
        mishaps += trial.mishap_count;
    }
    printf("%u mishaps, %u edits from outside\n", mishaps, edits);
    return 0;
}
