/* A tree's digest is the sum of its inodes' shares, and a content's the sum of its blocks', so
 * both follow a change by subtracting the old term and adding the new. Results store digests:
 * this definition is part of their format. */
#include "trace/tree/digest.h"

#include <sys/stat.h>

#include "util/array.h"

enum { REMEMBERED_BLOCKS = 1 << 16 };

typedef struct {
    Hash share;
    Hash content_sum;
    Extents content; /* what content_sum stands for; not updated while the inode has no name */
} InodeDigest;

typedef struct {
    const uint8_t *bytes;
    Hash hash;
} RememberedBlock;

struct Digester {
    Tree tree;
    Hash sum;
    GArray *inodes;
    RememberedBlock *blocks; /* crash states mostly swap the same few blocks in and out */
    const Tree *next;
};

Digester *digester_new(void)
{
    Digester *digester = g_new0(Digester, 1);
    digester->inodes = ARRAY_NEW(InodeDigest);
    digester->blocks = g_new0(RememberedBlock, REMEMBERED_BLOCKS);
    return digester;
}

void digester_free(Digester *digester)
{
    ARRAY_EACH (InodeDigest, inode, digester->inodes)
        extents_release(inode->content);
    g_array_unref(digester->inodes);
    tree_clear(&digester->tree);
    g_free(digester->blocks);
    g_free(digester);
}

static Hash hash_block(const uint8_t *bytes)
{
    return bytes_are_zero(bytes, BLOCK_BYTES) ? 0 : hash_bytes(bytes, BLOCK_BYTES);
}

static Hash hash_mapped_block(Digester *digester, const uint8_t *bytes)
{
    RememberedBlock *slot = &digester->blocks[(uintptr_t)bytes / BLOCK_BYTES % REMEMBERED_BLOCKS];
    if (slot->bytes != bytes)
        *slot = (RememberedBlock){bytes, hash_block(bytes)};
    return slot->hash;
}

/* `range` is whole blocks. Zero blocks add nothing, so holes and written zeros agree. */
static Hash sum_blocks(Digester *digester, Extents content, Range range)
{
    Hash sum = 0;
    for (uint64_t at = range.from; at < range.to;) {
        const Span span = extents_span(content, (Range){at, range.to});
        const uint64_t whole = span.length / BLOCK_BYTES * BLOCK_BYTES;
        for (uint64_t done = 0; span.bytes && done < whole; done += BLOCK_BYTES) {
            const Hash hash = hash_mapped_block(digester, span.bytes + done);
            sum += hash ? HASH_OF(at + done, hash) : 0;
        }
        at += whole;
        if (whole < span.length) {
            uint8_t buffer[BLOCK_BYTES];
            const Hash hash =
                hash_block(extents_view(content, (Range){at, at + BLOCK_BYTES}, buffer));
            sum += hash ? HASH_OF(at, hash) : 0;
            at += BLOCK_BYTES;
        }
    }
    return sum;
}

static void update_content(Digester *digester, InodeDigest *known, Extents content)
{
    if (known->content == content)
        return;
    g_autoptr(GArray) ranges = extents_diff(known->content, content);
    uint64_t done = 0;
    ARRAY_EACH (Range, range, ranges) {
        Range blocks = range_in_blocks(*range);
        blocks.from = MAX(blocks.from, done);
        known->content_sum +=
            sum_blocks(digester, content, blocks) - sum_blocks(digester, known->content, blocks);
        done = blocks.to;
    }
    extents_release(known->content);
    known->content = map_share(content);
}

static Hash hash_paths(const Tree *tree, Ino ino)
{
    if (ino == INO_ROOT || ino == INO_ACKS)
        return ino;
    Hash sum = 0;
    MAP_EACH (Edge, link, tree_inode(tree, ino)->links)
        sum += HASH_OF(hash_paths(tree, link.item->ino), hash_text(link.item->name));
    return sum;
}

static void update_share(Digester *digester, Ino ino, const Inode *inode)
{
    InodeDigest *known = &g_array_index(digester->inodes, InodeDigest, ino);
    digester->sum -= known->share;
    known->share = 0;
    if (!inode || (ino > INO_ACKS && !inode->name_count))
        return;
    update_content(digester, known, inode->content);
    known->share = HASH_OF(hash_paths(digester->next, ino), inode->mode, inode->uid, inode->gid,
                           inode->size, known->content_sum);
    if (inode->xattrs)
        known->share = HASH_OF(known->share, inode_hash_xattrs(inode));
    digester->sum += known->share;
}

static void update_below(Digester *digester, const Inode *directory)
{
    MAP_EACH (Edge, entry, directory->entries) {
        const Inode *child = tree_inode(digester->next, entry.item->ino);
        update_share(digester, entry.item->ino, child);
        update_below(digester, child);
    }
}

static void update_inode(void *context, uint64_t ino, const void *before, const void *after)
{
    const Inode *old = before, *new = after;
    const InodeDifference difference = old && new ? inode_compare(old, new) : DIFFERS_IN_CONTENT;
    if (!(difference & (DIFFERS_IN_ATTRIBUTES | DIFFERS_IN_CONTENT | DIFFERS_IN_LINKS)))
        return;
    update_share(context, (Ino)ino, new);
    if (difference & DIFFERS_IN_LINKS)
        update_below(context, new);
}

Hash digester_digest(Digester *digester, const Tree *tree)
{
    g_array_set_size(digester->inodes, MAX(digester->inodes->len, tree->last_ino + 1));
    digester->next = tree;
    map_diff(digester->tree.inodes, tree->inodes, update_inode, digester);
    tree_clear(&digester->tree);
    digester->tree = tree_fork(tree);
    return digester->sum;
}
