#include <fcntl.h>

#include "fs/fuse/request.h"
#include "util/array.h"

static void on_init(void *fs, struct fuse_conn_info *connection)
{
    /* The writeback cache merges and reorders writes. The others would leave work to us that the
     * kernel does well, or cost round trips, or (ASYNC_DIO) detach a write from its sync. */
    connection->want &=
        ~(unsigned)(FUSE_CAP_WRITEBACK_CACHE | FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_ATOMIC_O_TRUNC |
                    FUSE_CAP_HANDLE_KILLPRIV | FUSE_CAP_ASYNC_DIO | FUSE_CAP_SPLICE_READ);
    connection->want |= connection->capable & FUSE_CAP_CACHE_SYMLINKS;
    connection->max_write = MAX_WRITE;
    /* Writeback of mapped pages is then queued at once, ahead of the sync that follows it. */
    connection->max_background = UINT16_MAX;
}

Fs *fs_new(Fd storage, GError **error)
{
    g_autoptr(Fs) fs = g_new(Fs, 1);
    *fs = (Fs){
        .tree = tree_new(),
        .writer = writer_new(storage),
        .storage = storage,
        .listings = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)g_array_unref, NULL),
        .synced_writes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .mapped = g_hash_table_new(NULL, NULL),
        .refusals = g_hash_table_new(g_str_hash, g_str_equal),
        .buffer = g_malloc(MAX_WRITE),
    };
    g_mutex_init(&fs->mutex);
    struct fuse_lowlevel_ops handlers = {.init = on_init};
    add_name_handlers(&handlers);
    add_listing_handlers(&handlers);
    add_attribute_handlers(&handlers);
    add_content_handlers(&handlers);
    char *words[] = {"powercut", "-ofsname=powercut,subtype=powercut,default_permissions,noatime",
                     "-oallow_other"};
    struct fuse_args arguments = FUSE_ARGS_INIT(geteuid() == 0 ? 3 : 2, words);
    fs->session = fuse_session_new(&arguments, &handlers, sizeof handlers, fs);
    fuse_opt_free_args(&arguments);
    if (fs->session)
        return g_steal_pointer(&fs);
    error_set(error, 0, "libfuse could not start a session");
    return NULL;
}

void fs_free(Fs *fs)
{
    g_clear_pointer(&fs->injector, injector_free);
    if (fs->sync_inspector)
        g_thread_pool_free(fs->sync_inspector, false, true);
    if (fs->session) {
        fuse_session_unmount(fs->session);
        fuse_session_destroy(fs->session);
    }
    g_hash_table_unref(fs->listings);
    g_hash_table_unref(fs->synced_writes);
    g_hash_table_unref(fs->mapped);
    g_hash_table_unref(fs->refusals);
    g_clear_pointer(&fs->root_names, g_hash_table_unref);
    g_clear_pointer(&fs->actors, actors_free);
    g_clear_pointer(&fs->stacks, stacks_free);
    tree_clear(&fs->tree);
    writer_free(fs->writer);
    g_mutex_clear(&fs->mutex);
    g_free(fs->buffer);
    free(fs->request);
    g_free(fs);
}

char *fs_explain_unavailable(void)
{
    g_auto(Fd) device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device >= 0)
        return NULL;
    return g_strdup_printf("cannot open /dev/fuse: %s. %s", g_strerror(errno),
                           errno == EACCES ? "Let this user open it: sudo chmod 666 /dev/fuse"
                                           : "Run `sudo modprobe fuse`; start a container with "
                                             "--device /dev/fuse --cap-add SYS_ADMIN");
}

Fd fs_device(const Fs *fs)
{
    return fuse_session_fd(fs->session);
}

bool fs_mount(Fs *fs, const char *path, GError **error)
{
    if (fuse_session_mount(fs->session, path) == 0)
        return fcntl(fs_device(fs), F_SETFL, O_NONBLOCK) == 0 || fail_errno(error, "/dev/fuse");
    return fail(error,
                "cannot mount on %s. Without root that takes fusermount3 (package fuse3) "
                "and a directory that you may write; a container needs --cap-add SYS_ADMIN",
                path);
}

bool fs_adopt(Fs *fs, Fd device, GError **error)
{
    g_autofree char *path = g_strdup_printf("/dev/fd/%d", device);
    return fs_mount(fs, path, error);
}

void fs_disconnect(Fs *fs)
{
    g_auto(Fd) nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup3(nothing, fs_device(fs), O_CLOEXEC); /* libfuse still has the number to close */
}

Served fs_serve_one(Fs *fs)
{
    struct fuse_buf request = {.mem = fs->request};
    const int size = fuse_session_receive_buf(fs->session, &request);
    fs->request = request.mem;
    if (size == -EAGAIN || size == -EINTR)
        return SERVED_NONE;
    if (size <= 0)
        return SERVED_UNMOUNTED;
    g_mutex_lock(&fs->mutex);
    fuse_session_process_buf(fs->session, &request);
    g_mutex_unlock(&fs->mutex);
    return SERVED_ONE;
}

static bool forget_cached_tree(Fs *fs)
{
    GHashTableIter names;
    gpointer name;
    int result = fuse_lowlevel_notify_inval_inode(fs->session, FUSE_ROOT_ID, 0, 0);
    for (g_hash_table_iter_init(&names, fs->root_names);
         (result == 0 || result == -ENOENT) && g_hash_table_iter_next(&names, &name, NULL);)
        result = fuse_lowlevel_notify_inval_entry(fs->session, FUSE_ROOT_ID, name, strlen(name));
    g_hash_table_remove_all(fs->root_names);
    errno = -result;
    return result == 0 || result == -ENOENT;
}

bool fs_switch_tree(Fs *fs, const Tree *tree, GError **error)
{
    Served served;
    while ((served = fs_serve_one(fs)) == SERVED_ONE) {
    }
    if (served == SERVED_UNMOUNTED)
        return fail(error, "the crash state was unmounted");
    if (!forget_cached_tree(fs))
        return fail_errno(error, "cannot clear the kernel's cache of a crash state");
    g_hash_table_remove_all(fs->synced_writes);
    g_hash_table_remove_all(fs->mapped);
    tree_clear(&fs->tree);
    fs->tree = tree_fork(tree);
    fs->epoch++;
    errno = writer_rewind(fs->writer);
    return errno == 0 || fail_errno(error, "cannot empty a scratch file");
}

int fs_commit(Fs *fs, uint32_t pid, Op op, bool is_caller_waiting)
{
    op.pid = pid;
    op.time = time_now();
    op.site = fs->stacks && pid && is_caller_waiting ? stacks_capture(fs->stacks, pid) : 0;
    const char *new_name = fs->actors && pid ? actors_new_name(fs->actors, pid, op.time) : NULL;
    const int refusal = new_name ? writer_name_actor(fs->writer, pid, new_name) : 0;
    const int injected = fs->injector && !refusal ? injector_meet(fs->injector, &fs->tree, &op) : 0;
    if (!injected)
        return refusal ?: writer_commit(fs->writer, &fs->tree, &op);
    /* Any other operation that fails leaves no mark. */
    if (op_is_sync(&op)) {
        op.length = op_syncs_range(&op) ? op.length : MAX_FILE_SIZE;
        op.kind = OP_FAILED_SYNC;
        op.error = (uint32_t)injected;
        writer_commit(fs->writer, &fs->tree, &op);
    }
    return injected;
}

const Inode *inode_or_reply(fuse_req_t request, fuse_ino_t node)
{
    const Inode *inode = tree_inode(&fs_of(request)->tree, ino_of(request, node));
    if (!inode)
        fuse_reply_err(request, ESTALE);
    return inode;
}

typedef struct {
    fuse_req_t request;
    struct fuse_file_info file;
} HeldOpen;

static void answer_held_open(void *context)
{
    g_autofree HeldOpen *open = context;
    fuse_reply_open(open->request, &open->file);
}

/* The kernel holds locks during a rename or a sync, but none during an open. So this is the one
 * place where a thread can be held while the others go on. */
void reply_open(fuse_req_t request, const struct fuse_file_info *file)
{
    Injector *injector = fs_of(request)->injector;
    HeldOpen *open = g_memdup2(&(HeldOpen){request, *file}, sizeof *open);
    if (!injector || !injector_hold(injector, pid_of(request), answer_held_open, open))
        answer_held_open(open);
}

void refuse_aloud(fuse_req_t request, const char *what)
{
    const Fs *fs = fs_of(request);
    if (fs->actors && g_hash_table_add(fs->refusals, (void *)what))
        note("refused to pid %u: %s", pid_of(request), what);
}
