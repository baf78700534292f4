/* floor DIR COMMAND...: runs COMMAND with a bare FUSE filesystem on DIR.
 *
 * The yardstick for recording: one directory, in memory, served by one thread that sleeps between
 * requests, and keeps no record. Like a recorder, it must see every write and sync. */
#define FUSE_USE_VERSION 35
#include <err.h>
#include <errno.h>
#include <fuse_lowlevel.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/mounts.h"

#define FOR_EVER 86400.0

/* A node id is its file's address. */
static GHashTable *files;

static GByteArray *file_of(fuse_ino_t node)
{
    return (GByteArray *)node;
}

static struct fuse_entry_param entry_of(fuse_ino_t node)
{
    const gboolean is_file = node > FUSE_ROOT_ID;
    return (struct fuse_entry_param){.ino = node,
                                     .attr_timeout = FOR_EVER,
                                     .entry_timeout = FOR_EVER,
                                     .attr = {.st_ino = node,
                                              .st_nlink = 1,
                                              .st_mode = is_file ? S_IFREG | 0644 : S_IFDIR | 0755,
                                              .st_size = is_file ? file_of(node)->len : 0,
                                              .st_uid = geteuid(),
                                              .st_gid = getegid()}};
}

static void on_init(void *context, struct fuse_conn_info *connection)
{
    connection->want &=
        ~(unsigned)(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_HANDLE_KILLPRIV);
}

static void on_lookup(fuse_req_t request, fuse_ino_t dir, const char *name)
{
    const struct fuse_entry_param entry = entry_of((fuse_ino_t)g_hash_table_lookup(files, name));
    fuse_reply_entry(request, &entry);
}

static void on_getattr(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    const struct fuse_entry_param entry = entry_of(node);
    fuse_reply_attr(request, &entry.attr, FOR_EVER);
}

static void on_setattr(fuse_req_t request, fuse_ino_t node, struct stat *wanted, int changes,
                       struct fuse_file_info *file)
{
    if (changes & FUSE_SET_ATTR_SIZE)
        g_byte_array_set_size(file_of(node), (guint)wanted->st_size);
    on_getattr(request, node, file);
}

static void on_create(fuse_req_t request, fuse_ino_t dir, const char *name, mode_t mode,
                      struct fuse_file_info *file)
{
    GArray *zero_filled = g_array_new(FALSE, TRUE, 1);
    const struct fuse_entry_param entry = entry_of((fuse_ino_t)zero_filled);
    g_hash_table_insert(files, g_strdup(name), zero_filled);
    file->keep_cache = 1;
    fuse_reply_create(request, &entry, file);
}

static void on_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    file->keep_cache = 1;
    fuse_reply_open(request, file);
}

static void on_unlink(fuse_req_t request, fuse_ino_t dir, const char *name)
{
    fuse_reply_err(request, g_hash_table_remove(files, name) ? 0 : ENOENT);
}

static void on_rename(fuse_req_t request, fuse_ino_t dir, const char *name, fuse_ino_t new_dir,
                      const char *new_name, unsigned flags)
{
    g_hash_table_insert(files, g_strdup(new_name), g_hash_table_lookup(files, name));
    on_unlink(request, dir, name);
}

static void on_read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    const size_t length = file_of(node)->len, start = MIN((size_t)offset, length);
    fuse_reply_buf(request, (char *)file_of(node)->data + start, MIN(size, length - start));
}

static void on_write(fuse_req_t request, fuse_ino_t node, const char *bytes, size_t size,
                     off_t offset, struct fuse_file_info *file)
{
    GByteArray *content = file_of(node);
    if (offset > content->len)
        g_byte_array_set_size(content, (guint)offset);
    const size_t replaced = MIN(size, content->len - (size_t)offset);
    if (replaced)
        memcpy(content->data + offset, bytes, replaced);
    g_byte_array_append(content, (const guint8 *)bytes + replaced, (guint)(size - replaced));
    fuse_reply_write(request, size);
}

static void on_fsync(fuse_req_t request, fuse_ino_t node, int data_only,
                     struct fuse_file_info *file)
{
    fuse_reply_err(request, 0);
}

static void *serve(void *session)
{
    fuse_session_loop(session);
    return NULL;
}

int main(int count, char **words)
{
    static const struct fuse_lowlevel_ops handlers = {
        .init = on_init,
        .lookup = on_lookup,
        .getattr = on_getattr,
        .setattr = on_setattr,
        .create = on_create,
        .open = on_open,
        .unlink = on_unlink,
        .rename = on_rename,
        .read = on_read,
        .write = on_write,
        .fsync = on_fsync,
        .fsyncdir = on_fsync,
    };
    files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct fuse_args arguments = FUSE_ARGS_INIT(1, words);
    struct fuse_session *session =
        count < 3 ? NULL : fuse_session_new(&arguments, &handlers, sizeof handlers, NULL);
    if (!session || fuse_session_mount(session, words[1]) != 0)
        errx(2, "usage: floor DIR COMMAND...");
    GThread *server = g_thread_new("floor", serve, session);
    int status = 1;
    g_spawn_sync(NULL, words + 2, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_CHILD_INHERITS_STDIN, NULL,
                 NULL, NULL, NULL, &status, NULL);
    if (mount_detach(words[1])) /* which ends the server's loop */
        g_thread_join(server);
    return status != 0;
}
