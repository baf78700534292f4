/* readdir. A listing is the directory's names when it was begun or rewound, less those that have
 * gone since: renaming and removing entries on the way neither skips nor repeats any. */
#include "fs/fuse/request.h"
#include "util/array.h"

enum { DOT_ENTRIES = 2 };

static void clear_name(void *name)
{
    g_ref_string_release(*(char **)name);
}

static GArray *listing_of(const struct fuse_file_info *file)
{
    return (GArray *)(uintptr_t)file->fh;
}

static void on_opendir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    GArray *names = ARRAY_NEW(char *);
    g_array_set_clear_func(names, clear_name);
    g_hash_table_add(fs_of(request)->listings, names);
    file->fh = (uintptr_t)names;
    ask_to_open(request, file);
}

static void on_releasedir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    g_hash_table_remove(fs_of(request)->listings, listing_of(file));
    fuse_reply_err(request, 0);
}

static Edge entry_at(const Tree *tree, Ino dir, const GArray *names, size_t position)
{
    if (position >= DOT_ENTRIES) {
        char *name = g_array_index(names, char *, position - DOT_ENTRIES);
        return (Edge){tree_lookup(tree, dir, name), name};
    }
    const Edge *parent = tree_inode(tree, dir)->volume == dir ? NULL : tree_link_of(tree, dir);
    return position == 0 ? (Edge){dir, "."} : (Edge){parent ? parent->ino : dir, ".."};
}

static void on_readdir(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    if (!inode_or_reply(request, node))
        return;
    const Fs *fs = fs_of(request);
    const Ino dir = ino_of(request, node);
    GArray *names = listing_of(file);
    if (offset == 0 || names->len == 0) {
        observe(request, (Read){.kind = READ_LISTING, .ino = dir});
        g_array_set_size(names, 0);
        MAP_EACH (Edge, entry, tree_inode(tree_of(request), dir)->entries)
            if (!name_is_volume(entry.item->name))
                ARRAY_PUSH(names, char *, g_ref_string_acquire(entry.item->name));
    }
    char *reply = (char *)fs->buffer;
    size_t used = 0;
    size = MIN(size, (size_t)MAX_WRITE);
    for (size_t position = (size_t)offset; position < names->len + DOT_ENTRIES; position++) {
        const Edge entry = entry_at(tree_of(request), dir, names, position);
        if (!entry.ino)
            continue;
        const struct stat type = {.st_ino = entry.ino,
                                  .st_mode = tree_inode(tree_of(request), entry.ino)->mode};
        const size_t needed = fuse_add_direntry(request, reply + used, size - used, entry.name,
                                                &type, (off_t)position + 1);
        if (needed > size - used)
            break;
        used += needed;
    }
    fuse_reply_buf(request, reply, used);
}

void add_listing_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->opendir = on_opendir;
    handlers->readdir = on_readdir;
    handlers->releasedir = on_releasedir;
}
