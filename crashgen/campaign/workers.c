/* States that come one after another are often of one family, for which one run answers. So only
 * one of a family is given to a thread, and the rest wait for it while other families go ahead. */
#include "crashgen/campaign/workers.h"

enum { QUEUED_PER_THREAD = 4, MOST_WAITING = 1024 };

typedef struct {
    Job job;
    Hash family;
    GQueue followers; /* of Task */
} Task;

struct Workers {
    Checker *checker;
    uint32_t count;
    bool (*may_start)(void *context);
    void *context;
    GThreadPool *threads; /* NULL if the checker is quick */
    GAsyncQueue *finished;
    GHashTable *leaders; /* by family: the Task that is with the threads */
    guint started, waiting;
};

static void check(const Workers *self, Job *job)
{
    job->is_checked = self->may_start(self->context) &&
                      self->checker->check(self->checker, job->state, CHECK_MAY_REUSE,
                                           &job->verdict, &job->error);
}

static void work(void *task, void *workers)
{
    const Workers *self = workers;
    check(self, &((Task *)task)->job);
    g_async_queue_push(self->finished, task);
}

Workers *workers_new(Checker *checker, uint32_t count, bool (*may_start)(void *context),
                     void *context)
{
    Workers *self = g_new(Workers, 1);
    *self = (Workers){.checker = checker,
                      .count = count,
                      .may_start = may_start,
                      .context = context,
                      .finished = g_async_queue_new(),
                      .leaders = hash_table_new(NULL)};
    if (!checker->is_quick)
        self->threads = g_thread_pool_new(work, self, (gint)count, true, NULL);
    return self;
}

void workers_free(Workers *self)
{
    g_assert(workers_are_idle(self));
    if (self->threads)
        g_thread_pool_free(self->threads, false, true);
    g_async_queue_unref(self->finished);
    g_hash_table_unref(self->leaders);
    g_free(self);
}

static void dispatch(Workers *self, Task *task)
{
    const Hash family = self->count > 1 ? checker_family(self->checker, task->job.state) : 0;
    /* If its leader's run has told nothing about it, neither would another's. */
    task->family = family == task->family ? 0 : family;
    Task *leader = g_hash_table_lookup(self->leaders, &task->family);
    if (leader) {
        g_queue_push_tail(&leader->followers, task);
        self->waiting++;
        return;
    }
    if (task->family)
        g_hash_table_insert(self->leaders, hash_key(task->family), task);
    self->started++;
    g_thread_pool_push(self->threads, task, NULL);
}

bool workers_give(Workers *self, Job *job)
{
    if (self->threads)
        dispatch(self, g_memdup2(&(Task){.job = *job}, sizeof(Task)));
    else
        check(self, job);
    return self->threads != NULL;
}

bool workers_take(Workers *self, GTimeSpan patience, Job *job)
{
    g_autofree Task *task = g_async_queue_timeout_pop(self->finished, (guint64)patience);
    if (!task)
        return false;
    *job = task->job;
    self->started--;
    g_hash_table_remove(self->leaders, &task->family);
    for (Task *follower; (follower = g_queue_pop_head(&task->followers));) {
        self->waiting--;
        dispatch(self, follower);
    }
    return true;
}

bool workers_have_room(const Workers *self)
{
    return self->started <= QUEUED_PER_THREAD * self->count && self->waiting <= MOST_WAITING;
}

bool workers_are_idle(const Workers *self)
{
    return self->started == 0;
}
