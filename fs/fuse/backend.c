#include "fs/fuse/backend.h"

void backend_init(Backend *backend, const BackendMethods *methods, Fd storage)
{
    *backend = (Backend){.methods = methods, .tree = tree_new(), .writer = writer_new(storage)};
    g_mutex_init(&backend->mutex);
}

void backend_free(Backend *backend)
{
    backend->methods->free(backend);
    tree_clear(&backend->tree);
    writer_free(backend->writer);
    g_mutex_clear(&backend->mutex);
    g_free(backend);
}

static int apply_change(Backend *backend, Op *op, Origin origin)
{
    op->time = time_now();
    return writer_commit(backend->writer, &backend->tree, op);
}

static void grant_open(Backend *backend, uint32_t pid, Reply *reply)
{
    reply_send(reply, 0);
}

static void ignore_refusal(Backend *backend, uint32_t pid, const char *what)
{
}

static int measure_storage(Backend *backend, Ino volume, struct statvfs *room)
{
    return fstatvfs(writer_fd(backend->writer), room) == 0 ? 0 : errno;
}

static void free_nothing(Backend *backend)
{
}

Backend *plain_backend_new(Fd storage)
{
    static const BackendMethods methods = {.change = apply_change,
                                           .open = grant_open,
                                           .refused = ignore_refusal,
                                           .measure_room = measure_storage,
                                           .free = free_nothing};
    Backend *backend = g_new(Backend, 1);
    backend_init(backend, &methods, storage);
    return backend;
}
