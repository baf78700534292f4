/* A radix tree of runs, each a series of facts: a read, and its answer. A checker with several
 * processes may read in another order the next time, so one node can go on with several reads. */
#include "crashgen/check/reuse.h"

#include "crashgen/reads/log.h"
#include "util/array.h"

/* Past the first, verdicts are no longer added. */
enum { MOST_BYTES = 100 << 20, BYTES_PER_FACT = 192, BYTES_PER_NODE = 256, CHUNK = 16 << 10 };

/* Runs share each of these. */
typedef struct {
    Read read;
    Hash question, answer;
    const Inode *usual; /* the usual tree's, if that gives this answer; else NULL */
} Fact;

/* What some runs have in common, after the facts that lead here. */
typedef struct {
    GPtrArray *facts;
    GPtrArray *questions; /* a Fact for each one with which a child begins */
    GHashTable *children; /* by the key of their first fact; both are NULL if it has none */
    Verdict *verdict;
} Node;

struct Reuse {
    const Tree *usual;
    bool ignores_times;
    GRWLock lock;
    Node *root;
    GPtrArray *nodes;
    GHashTable *facts; /* by key */
    GStringChunk *names;
    size_t bytes;
};

static Hash fact_key(Hash question, Hash answer)
{
    return HASH_OF(question, answer);
}

/* Only bytes other than the usual ones are hashed. */
static Hash hash_data(const Inode *inode, const Inode *usual, Range range)
{
    uint8_t buffer[CHUNK], usual_buffer[CHUNK];
    Extents usual_content = usual ? usual->content : NULL;
    range.to = MIN(range.to, inode->size);
    Hash hash = range.to;
    for (uint64_t at = range.from; inode->content != usual_content && at < range.to; at += CHUNK) {
        const Range chunk = {at, MIN(at + CHUNK, range.to)};
        const uint8_t *bytes = extents_view(inode->content, chunk, buffer);
        const uint8_t *usual_bytes = extents_view(usual_content, chunk, usual_buffer);
        if (bytes != usual_bytes && memcmp(bytes, usual_bytes, chunk.to - at) != 0)
            hash = HASH_OF(hash, at, hash_bytes(bytes, chunk.to - at));
    }
    return hash;
}

static Hash hash_listing(const Tree *tree, const Inode *directory)
{
    Hash sum = 0;
    MAP_EACH (Edge, entry, directory->entries)
        sum +=
            HASH_OF(entry.key, entry.item->ino, tree_inode(tree, entry.item->ino)->mode & S_IFMT);
    return sum;
}

static Hash answer(const Reuse *reuse, const Tree *tree, const Read *read)
{
    const Inode *inode = tree_inode(tree, read->ino);
    if (!inode)
        return 0;
    switch (read->kind) {
    case READ_ATTRIBUTES:
        return HASH_OF(inode->mode, inode->uid, inode->gid, inode_hash_xattrs(inode));
    case READ_SIZE:
        return inode->size;
    case READ_STATUS:
        return HASH_OF(
            inode->name_count, inode->subdirectory_count, inode->size, inode->allocated,
            reuse->ignores_times
                ? 0
                : HASH_OF((uint64_t)inode->atime, (uint64_t)inode->mtime, (uint64_t)inode->ctime));
    case READ_TRUNCATED:
        return 0;
    case READ_REMNANT:
        return HASH_OF(inode->name_count, reuse->ignores_times ? 0 : (uint64_t)inode->atime);
    case READ_ENTRY:
        return tree_lookup(tree, read->ino, read->name);
    case READ_LISTING:
        return hash_listing(tree, inode);
    case READ_DATA:
        return hash_data(inode, tree_inode(reuse->usual, read->ino), read->range);
    }
    return 0;
}

static Node *node_new(Reuse *reuse)
{
    Node *node = g_new0(Node, 1);
    node->facts = g_ptr_array_new();
    g_ptr_array_add(reuse->nodes, node);
    reuse->bytes += BYTES_PER_NODE;
    return node;
}

static void node_free(void *pointer)
{
    Node *node = pointer;
    g_ptr_array_unref(node->facts);
    g_clear_pointer(&node->questions, g_ptr_array_unref);
    g_clear_pointer(&node->children, g_hash_table_unref);
    if (node->verdict)
        verdict_clear(node->verdict);
    g_free(node->verdict);
    g_free(node);
}

Reuse *reuse_new(const Tree *usual, bool ignores_times)
{
    Reuse *reuse = g_new(Reuse, 1);
    *reuse = (Reuse){.usual = usual,
                     .ignores_times = ignores_times,
                     .nodes = g_ptr_array_new_with_free_func(node_free),
                     .facts = hash_table_new(g_free),
                     .names = g_string_chunk_new(4096)};
    g_rw_lock_init(&reuse->lock);
    reuse->root = node_new(reuse);
    return reuse;
}

void reuse_free(Reuse *reuse)
{
    g_rw_lock_clear(&reuse->lock);
    g_ptr_array_unref(reuse->nodes);
    g_hash_table_unref(reuse->facts);
    g_string_chunk_free(reuse->names);
    g_free(reuse);
}

static Node *child_of(const Node *node, Hash question, Hash answer)
{
    const Hash key = fact_key(question, answer);
    return node->children ? g_hash_table_lookup(node->children, &key) : NULL;
}

/* Facts that hold for a tree, and where they lead. */
typedef struct {
    const Node *node;
    guint length;
    Hash sum;
} Path;

/* The search for one tree's verdict. */
typedef struct {
    const Reuse *reuse;
    const Tree *tree;
    GHashTable *answers;
    GArray *ahead;  /* of Path */
    Path departure; /* the longest, with the answer that no run had after it */
} Inquiry;

static Hash ask(const Inquiry *inquiry, const Fact *fact)
{
    if (fact->usual && fact->usual == tree_inode(inquiry->tree, fact->read.ino))
        return fact->answer;
    if (fact->read.kind != READ_DATA &&
        fact->read.kind != READ_LISTING) /* cheaper than remembering */
        return answer(inquiry->reuse, inquiry->tree, &fact->read);
    Hash *known = g_hash_table_lookup(inquiry->answers, &fact->question);
    if (!known) {
        known = hash_key(answer(inquiry->reuse, inquiry->tree, &fact->read));
        g_hash_table_insert(inquiry->answers, hash_key(fact->question), known);
    }
    return *known;
}

static void depart(Inquiry *inquiry, Path path, const Fact *other, Hash own_answer)
{
    if (path.length >= inquiry->departure.length)
        inquiry->departure = (Path){.length = path.length + 1,
                                    .sum = HASH_OF(path.sum, other->question, own_answer)};
}

/* Whether all the facts of the path's node hold. */
static bool go_along(Inquiry *inquiry, Path *path)
{
    const GPtrArray *facts = path->node->facts;
    for (guint i = 0; i < facts->len; i++) {
        const Fact *fact = facts->pdata[i];
        const Hash own_answer = ask(inquiry, fact);
        if (own_answer != fact->answer) {
            depart(inquiry, *path, fact, own_answer);
            return false;
        }
        path->length++;
        path->sum += fact->question ^ fact->answer;
    }
    return true;
}

static void branch(Inquiry *inquiry, Path path)
{
    const Node *node = path.node;
    for (guint i = 0; node->questions && i < node->questions->len; i++) {
        const Fact *next = node->questions->pdata[i];
        const Hash own_answer = ask(inquiry, next);
        path.node = child_of(node, next->question, own_answer);
        if (path.node)
            g_array_append_val(inquiry->ahead, path);
        else
            depart(inquiry, path, next, own_answer);
    }
}

/* With the lock held. If it gives NULL, `family` is set. */
static const Verdict *inquire(const Reuse *reuse, const Tree *tree, Hash *family)
{
    g_autoptr(GHashTable) answers = hash_table_new(g_free);
    g_autoptr(GArray) ahead = ARRAY_NEW(Path);
    Inquiry inquiry = {.reuse = reuse, .tree = tree, .answers = answers, .ahead = ahead};
    for (ARRAY_PUSH(ahead, Path, .node = reuse->root); ahead->len;) {
        Path path = ARRAY_LAST(ahead, Path);
        g_array_set_size(ahead, ahead->len - 1);
        if (!go_along(&inquiry, &path))
            continue;
        if (path.node->verdict)
            return path.node->verdict;
        branch(&inquiry, path);
    }
    *family = inquiry.departure.sum;
    return NULL;
}

bool reuse_find(Reuse *reuse, const Tree *tree, Verdict *verdict)
{
    g_autoptr(GRWLockReaderLocker) lock = g_rw_lock_reader_locker_new(&reuse->lock);
    const Verdict *known = inquire(reuse, tree, &(Hash){0});
    if (known) {
        *verdict = verdict_copy(known);
        verdict->course.is_reused = true;
    }
    return known != NULL;
}

Hash reuse_family(Reuse *reuse, const Tree *tree)
{
    g_autoptr(GRWLockReaderLocker) lock = g_rw_lock_reader_locker_new(&reuse->lock);
    Hash family = 0;
    if (reuse->bytes < MOST_BYTES)
        inquire(reuse, tree, &family);
    return family;
}

static Fact *share_fact(Reuse *reuse, const Fact *fact)
{
    const Hash key = fact_key(fact->question, fact->answer);
    Fact *shared = g_hash_table_lookup(reuse->facts, &key);
    if (shared)
        return shared;
    shared = g_memdup2(fact, sizeof *fact);
    if (answer(reuse, reuse->usual, &fact->read) == fact->answer)
        shared->usual = tree_inode(reuse->usual, fact->read.ino);
    if (fact->read.name)
        shared->read.name = g_string_chunk_insert_const(reuse->names, fact->read.name);
    g_hash_table_insert(reuse->facts, hash_key(key), shared);
    reuse->bytes += BYTES_PER_FACT;
    return shared;
}

static gboolean have_one_question(gconstpointer a, gconstpointer b)
{
    return ((const Fact *)a)->question == ((const Fact *)b)->question;
}

static void adopt(Node *parent, Node *child)
{
    Fact *first = child->facts->pdata[0];
    if (!parent->children) {
        parent->questions = g_ptr_array_new();
        parent->children = hash_table_new(NULL);
    }
    if (!g_ptr_array_find_with_equal_func(parent->questions, first, have_one_question, NULL))
        g_ptr_array_add(parent->questions, first);
    g_hash_table_insert(parent->children, hash_key(fact_key(first->question, first->answer)),
                        child);
}

/* It keeps so many facts, and a child gets all else. */
static void split(Reuse *reuse, Node *node, guint kept)
{
    Node *tail = node_new(reuse);
    const Node old = *node;
    *node = *tail;
    *tail = old;
    for (guint i = 0; i < kept; i++)
        g_ptr_array_add(node->facts, tail->facts->pdata[i]);
    g_ptr_array_remove_range(tail->facts, 0, kept);
    adopt(node, tail);
}

/* Moves `*done` past the facts that the node begins with, and makes it end there. */
static void follow(Reuse *reuse, Node *node, const GPtrArray *facts, guint *done)
{
    guint same = 0;
    while (same < node->facts->len && *done + same < facts->len &&
           node->facts->pdata[same] == facts->pdata[*done + same])
        same++;
    if (same < node->facts->len)
        split(reuse, node, same);
    *done += same;
}

/* The node that ends with the last of them. */
static Node *insert(Reuse *reuse, const GArray *own_facts)
{
    g_autoptr(GPtrArray) facts = g_ptr_array_new();
    ARRAY_EACH (const Fact, fact, own_facts)
        g_ptr_array_add(facts, share_fact(reuse, fact));
    Node *node = reuse->root;
    for (guint done = 0; done < facts->len; follow(reuse, node, facts, &done)) {
        const Fact *next = facts->pdata[done];
        Node *child = child_of(node, next->question, next->answer);
        if (!child) {
            child = node_new(reuse);
            for (guint i = done; i < facts->len; i++)
                g_ptr_array_add(child->facts, facts->pdata[i]);
            reuse->bytes += 2 * sizeof(gpointer) * child->facts->len; /* they grow by doubling */
            adopt(node, child);
        }
        node = child;
    }
    return node;
}

void reuse_add(Reuse *reuse, const Tree *tree, const GArray *reads, const Verdict *verdict)
{
    g_autoptr(GArray) facts = ARRAY_NEW(Fact);
    ARRAY_EACH (const Read, read, reads)
        ARRAY_PUSH(facts, Fact, .read = *read, .question = read_identity(read),
                   .answer = answer(reuse, tree, read));
    g_autoptr(GRWLockWriterLocker) lock = g_rw_lock_writer_locker_new(&reuse->lock);
    Node *end = reuse->bytes < MOST_BYTES ? insert(reuse, facts) : NULL;
    if (!end || end->verdict)
        return;
    end->verdict = g_memdup2((const Verdict[]){verdict_copy(verdict)}, sizeof *verdict);
    reuse->bytes += verdict->output ? strlen(verdict->output) : 0;
}
