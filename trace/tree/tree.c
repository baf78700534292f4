#include "trace/tree/tree.h"

#include <sys/stat.h>

static void retain_edge(void *value)
{
    g_ref_string_acquire(((Edge *)value)->name);
}

static void release_edge(void *value)
{
    g_ref_string_release(((Edge *)value)->name);
}

static const MapType edge_type = {sizeof(Edge), retain_edge, release_edge};

static const MapType xattr_type = {.size = sizeof(Xattr)};

static void retain_inode(void *value)
{
    const Inode *inode = value;
    map_share(inode->content);
    map_share(inode->entries);
    map_share(inode->links);
    map_share(inode->xattrs);
    map_share(inode->allocation);
}

static void release_inode(void *value)
{
    Inode *inode = value;
    map_release(&xattr_type, inode->xattrs);
    intervals_clear(&inode->allocation);
    extents_release(inode->content);
    map_release(&edge_type, inode->entries);
    map_release(&edge_type, inode->links);
}

static const MapType inode_type = {sizeof(Inode), retain_inode, release_inode};

Tree tree_new(void)
{
    Tree tree = {NULL, INO_ACKS};
    tree_edit(&tree, INO_ROOT)->mode = S_IFDIR | 0755;
    tree_edit(&tree, INO_ACKS)->mode = S_IFREG | 0666;
    tree_edit(&tree, INO_ROOT)->volume = INO_ROOT;
    tree_edit(&tree, INO_ACKS)->volume = INO_ROOT;
    return tree;
}

Tree tree_fork(const Tree *tree)
{
    return (Tree){map_share(tree->inodes), tree->last_ino};
}

void tree_clear(Tree *tree)
{
    map_release(&inode_type, g_steal_pointer(&tree->inodes));
}

const Inode *tree_inode(const Tree *tree, Ino ino)
{
    return map_get(tree->inodes, ino);
}

Inode *tree_edit(Tree *tree, Ino ino)
{
    return map_edit(&inode_type, &tree->inodes, ino);
}

void inode_resize(Inode *inode, uint64_t size)
{
    g_assert(size <= MAX_FILE_SIZE);
    extents_put(&inode->content, (Range){size, MAX_FILE_SIZE}, NULL);
    if (size <= inode->size)
        inode_allocate(inode, (Range){range_in_blocks((Range){0, size}).to, MAX_FILE_SIZE},
                       BLOCK_HOLE);
    inode->size = size;
}

void inode_allocate(Inode *inode, Range blocks, Allocation allocation)
{
    g_assert(blocks.from % BLOCK_BYTES == 0 && blocks.to % BLOCK_BYTES == 0);
    uint64_t had = 0, matching = 0;
    for (Range rest = blocks, run; !range_is_empty(run = intervals_next(inode->allocation, rest));
         rest.from = run.to) {
        had += run.to - run.from;
        if (intervals_at(inode->allocation, run.from) == (int32_t)allocation)
            matching += run.to - run.from;
    }
    const uint64_t wanted =
        allocation == BLOCK_HOLE || range_is_empty(blocks) ? 0 : blocks.to - blocks.from;
    if (had == wanted && matching == wanted)
        return; /* the map stays shared */
    intervals_set(&inode->allocation, blocks, allocation);
    inode->allocated += wanted - had;
}

const Xattr *inode_xattr(const Inode *inode, const char *name)
{
    const Xattr *xattr = map_get(inode->xattrs, entry_key(name));
    return xattr && strcmp(xattr->name, name) == 0 ? xattr : NULL;
}

void inode_set_xattr(Inode *inode, Xattr xattr)
{
    const uint64_t key = entry_key(xattr.name);
    if (xattr.value)
        *(Xattr *)map_edit(&xattr_type, &inode->xattrs, key) = xattr;
    else
        map_remove(&xattr_type, &inode->xattrs, key, key);
}

bool xattrs_are_equal(const Xattr *a, const Xattr *b)
{
    return a && b ? a->size == b->size && memcmp(a->value, b->value, a->size) == 0 : a == b;
}

Hash inode_hash_xattrs(const Inode *inode)
{
    Hash sum = 0;
    MAP_EACH (Xattr, xattr, inode->xattrs)
        sum +=
            HASH_OF(hash_text(xattr.item->name), hash_bytes(xattr.item->value, xattr.item->size));
    return sum;
}

InodeDifference inode_compare(const Inode *a, const Inode *b)
{
    const bool has_same_times =
        a->atime == b->atime && a->mtime == b->mtime && a->ctime == b->ctime;
    const bool has_same_xattrs =
        a->xattrs == b->xattrs || inode_hash_xattrs(a) == inode_hash_xattrs(b);
    return (a->mode == b->mode ? 0 : DIFFERS_IN_MODE) |
           (a->uid == b->uid && a->gid == b->gid ? 0 : DIFFERS_IN_OWNER) |
           (a->size == b->size ? 0 : DIFFERS_IN_SIZE) |
           (a->content == b->content ? 0 : DIFFERS_IN_SOURCE) |
           (a->links == b->links ? 0 : DIFFERS_IN_LINKS) |
           (a->entries == b->entries ? 0 : DIFFERS_IN_ENTRIES) |
           (has_same_times ? 0 : DIFFERS_IN_TIMES) | (has_same_xattrs ? 0 : DIFFERS_IN_XATTRS) |
           (a->allocation == b->allocation ? 0 : DIFFERS_IN_ALLOCATION);
}

char *inode_text(const Inode *inode)
{
    uint8_t *text = g_malloc0(inode->size + 1);
    return memmove(text, extents_view(inode->content, (Range){0, inode->size}, text), inode->size);
}

uint64_t entry_key(const char *name)
{
    return (uint64_t)hash_text(name) >> 1;
}

static uint64_t link_key(Ino dir, uint64_t entry)
{
    return (uint64_t)HASH_OF(dir, entry) >> 1;
}

bool name_is_reserved(const Tree *tree, Ino dir, const char *name)
{
    return g_str_has_prefix(name, RESERVED_PREFIX) && tree_inode(tree, dir)->volume == dir;
}

Ino tree_lookup(const Tree *tree, Ino dir, const char *name)
{
    const Inode *directory = tree_inode(tree, dir);
    const Edge *entry = directory ? map_get(directory->entries, entry_key(name)) : NULL;
    return entry && strcmp(entry->name, name) == 0 ? entry->ino : INO_NONE;
}

static void remove_entry(Tree *tree, Ino dir, uint64_t key, Ino ino)
{
    Inode *child = tree_edit(tree, ino);
    const bool is_directory = S_ISDIR(child->mode);
    const uint64_t link = link_key(dir, key);
    map_remove(&edge_type, &child->links, link, link);
    g_assert(child->name_count > 0);
    child->name_count--;
    Inode *parent = tree_edit(tree, dir);
    map_remove(&edge_type, &parent->entries, key, key);
    parent->subdirectory_count -= is_directory;
}

static void add_entry(Tree *tree, Ino dir, uint64_t key, char *name, Ino ino)
{
    Inode *child = tree_edit(tree, ino);
    const bool is_directory = S_ISDIR(child->mode);
    g_assert(child->mode != 0);
    *(Edge *)map_edit(&edge_type, &child->links, link_key(dir, key)) =
        (Edge){dir, g_ref_string_acquire(name)};
    child->name_count++;
    Inode *parent = tree_edit(tree, dir);
    *(Edge *)map_edit(&edge_type, &parent->entries, key) = (Edge){ino, g_ref_string_acquire(name)};
    parent->subdirectory_count += is_directory && !name_is_volume(name);
}

void tree_set_entry(Tree *tree, Ino dir, const char *name, Ino ino)
{
    const uint64_t key = entry_key(name);
    /* Copied first: `name` may belong to the entry that goes. */
    g_autoptr(GRefString) kept_name = ino ? g_ref_string_new(name) : NULL;
    const Edge *entry = map_get(tree_inode(tree, dir)->entries, key);
    if (entry)
        remove_entry(tree, dir, key, entry->ino);
    if (ino)
        add_entry(tree, dir, key, kept_name, ino);
}

const Edge *tree_link_of(const Tree *tree, Ino ino)
{
    const Inode *inode = tree_inode(tree, ino);
    return inode ? map_ceiling(inode->links, &(uint64_t){0}) : NULL;
}

char *tree_path(const Tree *tree, Ino ino)
{
    if (ino == INO_ROOT || ino == INO_ACKS)
        return g_strdup(ino == INO_ROOT ? "." : ACKS_NAME);
    const Edge *link = tree_link_of(tree, ino);
    return link ? tree_entry_path(tree, link->ino, link->name) : NULL;
}

char *tree_entry_path(const Tree *tree, Ino dir, const char *name)
{
    if (dir == INO_ROOT)
        return g_strdup(name);
    g_autofree char *parent = tree_path(tree, dir);
    return parent ? g_strconcat(parent, "/", name, NULL) : NULL;
}
