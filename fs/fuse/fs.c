#include <fcntl.h>
#include <limits.h>

#include "fs/fuse/request.h"
#include "util/array.h"

/* What the kernel is asked for is in protocol.c. This is for libfuse's own reading. */
static void on_init(void *fs, struct fuse_conn_info *connection)
{
    connection->want &= ~(unsigned)FUSE_CAP_SPLICE_READ;
    connection->max_write = MAX_WRITE;
}

void fs_set_hooks(Fs *fs, FsHooks hooks)
{
    fs->hooks = hooks;
}

Fs *fs_new(Backend *backend, Ino root, GError **error)
{
    g_autoptr(Fs) fs = g_new(Fs, 1);
    *fs = (Fs){
        .backend = backend,
        .root = root,
        .root_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .listings = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)g_array_unref, NULL),
        .buffer = g_malloc(MAX_WRITE),
    };
    struct fuse_lowlevel_ops handlers = {.init = on_init};
    add_name_handlers(&handlers);
    add_listing_handlers(&handlers);
    add_attribute_handlers(&handlers);
    add_content_handlers(&handlers);
    add_xattr_handlers(&handlers);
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
    if (fs->session) {
        fuse_session_unmount(fs->session);
        fuse_session_destroy(fs->session);
    }
    g_queue_clear_full(&fs->congestion, (GDestroyNotify)arrival_free);
    g_hash_table_unref(fs->listings);
    g_hash_table_unref(fs->root_names);
    g_free(fs->buffer);
    free(fs->request);
    g_free(fs);
}

Fd fs_device(const Fs *fs)
{
    return fuse_session_fd(fs->session);
}

bool fs_mount(Fs *fs, const char *path, GError **error)
{
    if (fuse_session_mount(fs->session, path) == 0)
        return fcntl(fs_device(fs), F_SETFL, O_NONBLOCK) == 0 || fail_errno(error, "/dev/fuse");
    return fail(
        error,
        "cannot mount on %s. Without root that takes fusermount3 (package fuse3) "
        "and a directory that you may write; a container needs --cap-add SYS_ADMIN. On Ubuntu "
        "25.04 and later, AppArmor lets fusermount3 mount only below your home, /mnt, /media, /tmp "
        "and /run/user; /etc/apparmor.d/local/fusermount3 can allow more",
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
    g_mutex_lock(&fs->backend->mutex);
    serve_raw(fs, request.mem);
    g_mutex_unlock(&fs->backend->mutex);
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

bool fs_switch_tree(Fs *const *volumes, guint count, const Tree *tree, GError **error)
{
    for (guint i = 0; i < count; i++) {
        Served served;
        while ((served = fs_serve_one(volumes[i])) == SERVED_ONE) {
        }
        if (served == SERVED_UNMOUNTED)
            return fail(error, "the crash state was unmounted");
        if (!forget_cached_tree(volumes[i]))
            return fail_errno(error, "cannot clear the kernel's cache of a crash state");
        volumes[i]->epoch++;
    }
    Backend *backend = volumes[0]->backend;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&backend->mutex);
    tree_clear(&backend->tree);
    backend->tree = tree_fork(tree);
    errno = writer_rewind(backend->writer);
    return errno == 0 || fail_errno(error, "cannot empty a scratch file");
}

const Inode *inode_of(fuse_req_t request, Ino ino)
{
    static const Inode canary = {.mode = S_IFREG | S_IRUSR | S_IWUSR, .size = 1, .name_count = 1};
    return ino == INO_CANARY ? &canary : tree_inode(tree_of(request), ino);
}

const Inode *inode_or_reply(fuse_req_t request, fuse_ino_t node)
{
    const Inode *inode = inode_of(request, ino_of(request, node));
    if (!inode)
        fuse_reply_err(request, ESTALE);
    return inode;
}

struct Reply {
    fuse_req_t request;
    bool is_open;
    struct fuse_file_info opened;
};

Reply *reply_new(fuse_req_t request, const struct fuse_file_info *opened)
{
    Reply *reply = g_new(Reply, 1);
    *reply = (Reply){.request = request, .is_open = opened != NULL};
    if (opened)
        reply->opened = *opened;
    return reply;
}

void reply_send(Reply *reply, int refusal)
{
    if (reply->is_open && !refusal)
        fuse_reply_open(reply->request, &reply->opened);
    else
        fuse_reply_err(reply->request, refusal);
    g_free(reply);
}

void reply_send_link(Reply *reply, const char *target)
{
    if (strlen(target) < PATH_MAX)
        fuse_reply_readlink(reply->request, target);
    else
        fuse_reply_err(reply->request, ENAMETOOLONG);
    g_free(reply);
}

void ask_to_open(fuse_req_t request, const struct fuse_file_info *file)
{
    Backend *backend = backend_of(request);
    backend->methods->open(backend, pid_of(request), reply_new(request, file));
}
