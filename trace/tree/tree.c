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

static void retain_inode(void *value)
{
    const Inode *inode = value;
    map_share(inode->content);
    map_share(inode->entries);
    map_share(inode->links);
}

static void release_inode(void *value)
{
    const Inode *inode = value;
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
    inode->size = size;
}

InodeDifference inode_compare(const Inode *a, const Inode *b)
{
    const bool has_same_times =
        a->atime == b->atime && a->mtime == b->mtime && a->ctime == b->ctime;
    return (a->mode == b->mode ? 0 : DIFFERS_IN_MODE) |
           (a->uid == b->uid && a->gid == b->gid ? 0 : DIFFERS_IN_OWNER) |
           (a->size == b->size ? 0 : DIFFERS_IN_SIZE) |
           (a->content == b->content ? 0 : DIFFERS_IN_SOURCE) |
           (a->links == b->links ? 0 : DIFFERS_IN_LINKS) |
           (a->entries == b->entries ? 0 : DIFFERS_IN_ENTRIES) |
           (has_same_times ? 0 : DIFFERS_IN_TIMES);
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
    parent->subdirectory_count += is_directory;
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
