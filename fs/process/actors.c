#include "fs/process/actors.h"

#include <string.h>
#include <sys/stat.h>

#include "fs/process/status.h"

enum { COMM_SIZE = 17, TITLE_SIZE = 80, OPEN_LIMIT = 128, QUICKEST_EXEC_NANOSECONDS = 100 * 1000 };

typedef struct {
    Fd comm_file; /* kept open: reading it again is the cheapest way to notice an exec */
    char comm[COMM_SIZE];
} Actor;

struct Actors {
    GHashTable *by_pid;
    char title[TITLE_SIZE];
    uint32_t last_pid;
    int64_t last_time;
};

static void actor_free(void *actor)
{
    fd_close(&((Actor *)actor)->comm_file);
    g_free(actor);
}

Actors *actors_new(void)
{
    Actors *actors = g_new0(Actors, 1);
    actors->by_pid = g_hash_table_new_full(NULL, NULL, NULL, actor_free);
    return actors;
}

void actors_free(Actors *actors)
{
    g_hash_table_unref(actors->by_pid);
    g_free(actors);
}

/* A server's processes retitle themselves, as in "postgres: checkpointer". Reading that takes the
 * lock on their memory, which is safe only if no second thread can hold it and wait for us. */
static const char *title_of(Actors *actors, uint32_t pid, const char *comm)
{
    struct stat threads;
    g_auto(Fd) tasks = proc_open(pid, "task");
    const bool is_alone = fstat(tasks, &threads) == 0 && threads.st_nlink == 3;
    g_auto(Fd) arguments = is_alone ? proc_open(pid, "cmdline") : -1;
    memset(actors->title, 0, TITLE_SIZE);
    const bool is_retitled = read(arguments, actors->title, TITLE_SIZE - 1) > 0 &&
                             g_str_has_prefix(actors->title, comm) &&
                             actors->title[strlen(comm)] == ':';
    /* A backend adds what it is doing after its client, and that will not stay true. */
    char *client_end = strpbrk(actors->title, "])");
    if (client_end)
        client_end[1] = '\0';
    return is_retitled ? g_strchomp(actors->title) : comm;
}

const char *actors_new_name(Actors *actors, uint32_t pid, int64_t now)
{
    const bool is_busy =
        pid == actors->last_pid && now - actors->last_time < QUICKEST_EXEC_NANOSECONDS;
    actors->last_pid = pid;
    actors->last_time = now;
    if (is_busy)
        return NULL;
    char comm[COMM_SIZE];
    Actor *actor = g_hash_table_lookup(actors->by_pid, GUINT_TO_POINTER(pid));
    ssize_t length = actor ? pread(actor->comm_file, comm, sizeof comm, 0) : -1;
    if (length <= 0) {
        if (g_hash_table_size(actors->by_pid) >= OPEN_LIMIT)
            g_hash_table_remove_all(actors->by_pid);
        actor = g_new0(Actor, 1);
        actor->comm_file = proc_open(pid, "comm");
        g_hash_table_insert(actors->by_pid, GUINT_TO_POINTER(pid), actor);
        length = pread(actor->comm_file, comm, sizeof comm, 0);
    }
    if (length <= 0)
        return NULL;
    comm[length - 1] = '\0'; /* the newline */
    if (strcmp(comm, actor->comm) == 0)
        return NULL;
    g_strlcpy(actor->comm, comm, sizeof actor->comm);
    return title_of(actors, pid, actor->comm);
}

const char *actors_name(const Actors *actors, uint32_t pid)
{
    const Actor *actor = g_hash_table_lookup(actors->by_pid, GUINT_TO_POINTER(pid));
    return actor ? actor->comm : NULL;
}
