/* A decision tree: each step is a read, and branches on the answer. A checker with several
 * processes may read in another order the next time, so one place can hold several reads. */
#include "crashgen/check/reuse.h"

#include "util/array.h"

/* About 100 MiB. Past it, verdicts are no longer added. */
enum { MAX_STEPS = 500 * 1000, CHUNK = 16 << 10 };

typedef struct {
    Read read;
    Hash question, answer;
} Observation;

struct ReadLog {
    const Reuse *reuse;
    const Tree *tree;
    GArray *observations;
    GHashTable *asked;
    GStringChunk *names;
};

typedef struct Step Step;

/* Where a series of answers leads. Its key is the hash of them all. */
typedef struct {
    Step *steps;
    Verdict *verdict;
} Place;

struct Step {
    Read read;
    Hash question;
    Step *next;
};

struct Reuse {
    bool ignores_times;
    GRWLock lock;
    GHashTable *places;
    GStringChunk *names;
};

static Hash hash_data(const Inode *inode, Range range)
{
    uint8_t buffer[CHUNK];
    Hash hash = 0;
    range.to = MIN(range.to, inode->size);
    for (uint64_t at = range.from; at < range.to; at += CHUNK) {
        const Range chunk = {at, MIN(at + CHUNK, range.to)};
        hash =
            HASH_OF(hash, hash_bytes(extents_view(inode->content, chunk, buffer), chunk.to - at));
    }
    return hash;
}

static Hash answer(const Reuse *reuse, const Tree *tree, const Read *read)
{
    const Inode *inode = tree_inode(tree, read->ino);
    Hash sum = 0;
    if (!inode)
        return 0;
    switch (read->kind) {
    case READ_ATTRIBUTES:
        return HASH_OF(
            inode->mode, inode->uid, inode->gid, inode->name_count, inode->subdirectory_count,
            inode->size, inode->allocated, inode_hash_xattrs(inode),
            reuse->ignores_times
                ? 0
                : HASH_OF((uint64_t)inode->atime, (uint64_t)inode->mtime, (uint64_t)inode->ctime));
    case READ_ENTRY:
        return tree_lookup(tree, read->ino, read->name);
    case READ_LISTING:
        MAP_EACH (Edge, entry, inode->entries)
            sum += HASH_OF(entry.key, entry.item->ino);
        return sum;
    case READ_DATA:
        return hash_data(inode, read->range);
    }
    return 0;
}

ReadLog *read_log_new(const Reuse *reuse, const Tree *tree)
{
    ReadLog *log = g_new(ReadLog, 1);
    *log = (ReadLog){.reuse = reuse,
                     .tree = tree,
                     .observations = ARRAY_NEW(Observation),
                     .asked = hash_table_new(NULL),
                     .names = g_string_chunk_new(1024)};
    return log;
}

void read_log_free(ReadLog *log)
{
    g_array_unref(log->observations);
    g_hash_table_unref(log->asked);
    g_string_chunk_free(log->names);
    g_free(log);
}

void read_log_add(void *context, const Read *read)
{
    ReadLog *log = context;
    if (!read->ino || read->ino > log->tree->last_ino) /* the checker's own file */
        return;
    const Hash question = HASH_OF(read->kind, read->ino, read->range.from, read->range.to,
                                  read->name ? hash_text(read->name) : 0);
    if (!g_hash_table_add(log->asked, hash_key(question)))
        return;
    ARRAY_PUSH(log->observations, Observation, *read, question,
               answer(log->reuse, log->tree, read));
    if (read->name)
        ARRAY_LAST(log->observations, Observation).read.name =
            g_string_chunk_insert(log->names, read->name);
}

static void place_free(void *pointer)
{
    Place *place = pointer;
    for (Step *step = place->steps, *next; step; step = next) {
        next = step->next;
        g_free(step);
    }
    if (place->verdict)
        verdict_clear(place->verdict);
    g_free(place->verdict);
    g_free(place);
}

Reuse *reuse_new(bool ignores_times)
{
    Reuse *reuse = g_new(Reuse, 1);
    reuse->ignores_times = ignores_times;
    g_rw_lock_init(&reuse->lock);
    reuse->places = hash_table_new(place_free);
    reuse->names = g_string_chunk_new(4096);
    return reuse;
}

void reuse_free(Reuse *reuse)
{
    g_rw_lock_clear(&reuse->lock);
    g_hash_table_unref(reuse->places);
    g_string_chunk_free(reuse->names);
    g_free(reuse);
}

static Hash answer_once(const Reuse *reuse, GHashTable *answers, const Tree *tree, const Step *step)
{
    if (step->read.kind == READ_ATTRIBUTES || step->read.kind == READ_ENTRY)
        return answer(reuse, tree, &step->read); /* cheaper than remembering */
    Hash *known = g_hash_table_lookup(answers, &step->question);
    if (!known)
        g_hash_table_insert(answers, hash_key(step->question),
                            known = hash_key(answer(reuse, tree, &step->read)));
    return *known;
}

bool reuse_find(Reuse *reuse, const Tree *tree, Verdict *verdict)
{
    g_autoptr(GRWLockReaderLocker) lock = g_rw_lock_reader_locker_new(&reuse->lock);
    g_autoptr(GHashTable) answers = hash_table_new(g_free);
    g_autoptr(GArray) paths = ARRAY_NEW(Hash);
    for (g_array_set_size(paths, 1); paths->len;) {
        const Hash path = ARRAY_LAST(paths, Hash);
        g_array_set_size(paths, paths->len - 1);
        const Place *place = g_hash_table_lookup(reuse->places, &path);
        if (place && place->verdict) {
            *verdict = verdict_copy(place->verdict);
            verdict->is_reused = true;
            return true;
        }
        for (const Step *step = place ? place->steps : NULL; step; step = step->next)
            ARRAY_PUSH(paths, Hash,
                       HASH_OF(path, step->question, answer_once(reuse, answers, tree, step)));
    }
    return false;
}

static Place *place_at(Reuse *reuse, Hash path)
{
    Place *place = g_hash_table_lookup(reuse->places, &path);
    if (!place)
        g_hash_table_insert(reuse->places, hash_key(path), place = g_new0(Place, 1));
    return place;
}

static void add_step(Reuse *reuse, Place *place, const Observation *seen)
{
    for (const Step *step = place->steps; step; step = step->next)
        if (step->question == seen->question)
            return;
    place->steps = g_memdup2(&(Step){seen->read, seen->question, place->steps}, sizeof(Step));
    if (seen->read.name)
        place->steps->read.name = g_string_chunk_insert_const(reuse->names, seen->read.name);
}

void reuse_add(Reuse *reuse, const ReadLog *log, const Verdict *verdict)
{
    g_autoptr(GRWLockWriterLocker) lock = g_rw_lock_writer_locker_new(&reuse->lock);
    if (g_hash_table_size(reuse->places) + log->observations->len > MAX_STEPS)
        return;
    Hash path = 0;
    ARRAY_EACH (const Observation, seen, log->observations) {
        add_step(reuse, place_at(reuse, path), seen);
        path = HASH_OF(path, seen->question, seen->answer);
    }
    Place *end = place_at(reuse, path);
    if (!end->verdict)
        end->verdict = g_memdup2((const Verdict[]){verdict_copy(verdict)}, sizeof *verdict);
}
