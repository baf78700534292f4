/* A directory tree in memory. A fork is free, and shares all that is not changed afterwards.
 *
 * An inode stays when its last name goes: it may be open, or a crash may bring the name back.
 * A change to a tree invalidates the pointers into it. */
#pragma once

#include "trace/tree/intervals.h"
#include "util/hash.h"

typedef uint32_t Ino;
enum { INO_NONE, INO_ROOT, INO_ACKS };

enum { MAX_DEPTH = 256, MAX_VOLUMES = 32, BLOCK_BYTES = 4096 };
#define MAX_FILE_SIZE ((uint64_t)1 << 44)

/* Names in the root of a volume that begin so are powercut's own, and no part of a tree. */
#define RESERVED_PREFIX ".powercut-"
#define ACKS_NAME RESERVED_PREFIX "acks"

/* A tree may span several filesystems, its volumes. The first is the root's. Each other is an entry
 * of the root that has its absolute path for a name, which no lookup can find. */
static inline bool name_is_volume(const char *name)
{
    return name[0] == '/';
}

static inline Range range_in_blocks(Range range)
{
    return (Range){range.from / BLOCK_BYTES * BLOCK_BYTES,
                   (range.to + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES};
}

/* A name, seen from one end: a directory's entry points to the child, a link to the directory. */
typedef struct {
    Ino ino;
    char *name;
} Edge;

/* An extended attribute. Both pointers lead into a mapped trace. */
typedef struct {
    const char *name;
    const uint8_t *value;
    size_t size;
} Xattr;

/* What a file has on the disk for one block. */
typedef enum {
    BLOCK_HOLE,
    BLOCK_RESERVED, /* by fallocate, and not written since */
    BLOCK_WRITTEN,
} Allocation;

typedef struct {
    uint32_t mode, uid, gid;
    uint32_t name_count, subdirectory_count;
    Ino volume; /* the root of its own */
    uint64_t size;
    uint64_t allocated; /* bytes that are no hole */
    int64_t atime, mtime, ctime;
    Extents content;      /* of a file or a symbolic link */
    Map entries;          /* of Edge, for a directory */
    Map links;            /* of Edge */
    Map xattrs;           /* of Xattr, by entry_key */
    Intervals allocation; /* an Allocation for each byte, in whole blocks */
} Inode;

typedef struct {
    Map inodes;
    Ino last_ino;
} Tree;

/* An empty root, and the unlisted file of acks. */
Tree tree_new(void);
Tree tree_fork(const Tree *tree);
void tree_clear(Tree *tree);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tree, tree_clear)

/* NULL if there is none. */
const Inode *tree_inode(const Tree *tree, Ino ino);
Inode *tree_edit(Tree *tree, Ino ino);
void inode_resize(Inode *inode, uint64_t size);
/* `blocks` is whole ones. */
void inode_allocate(Inode *inode, Range blocks, Allocation allocation);

/* NULL if there is none. */
const Xattr *inode_xattr(const Inode *inode, const char *name);
/* A NULL value removes it. */
void inode_set_xattr(Inode *inode, Xattr xattr);
/* Whether both are absent, or have one value. */
bool xattrs_are_equal(const Xattr *a, const Xattr *b);
/* Equal for equal sets of them; 0 for none. */
Hash inode_hash_xattrs(const Inode *inode);

/* The ways in which two inodes can differ, as bits. */
typedef enum {
    DIFFERS_IN_MODE = 1 << 0,
    DIFFERS_IN_OWNER = 1 << 1,
    DIFFERS_IN_SIZE = 1 << 2,
    DIFFERS_IN_SOURCE = 1 << 3, /* of its bytes, which may yet be equal: see extents_diff */
    DIFFERS_IN_LINKS = 1 << 4,  /* perhaps, likewise */
    DIFFERS_IN_ENTRIES = 1 << 5,
    DIFFERS_IN_TIMES = 1 << 6,
    DIFFERS_IN_XATTRS = 1 << 7,
    DIFFERS_IN_ALLOCATION = 1 << 8, /* perhaps */

    DIFFERS_IN_ATTRIBUTES = DIFFERS_IN_MODE | DIFFERS_IN_OWNER | DIFFERS_IN_XATTRS,
    DIFFERS_IN_CONTENT = DIFFERS_IN_SIZE | DIFFERS_IN_SOURCE,
} InodeDifference;

InodeDifference inode_compare(const Inode *a, const Inode *b);

/* A copy of the whole content, with a NUL after it. */
char *inode_text(const Inode *inode);

bool name_is_reserved(const Tree *tree, Ino dir, const char *name);
/* INO_NONE if the name, or the directory, is absent. */
Ino tree_lookup(const Tree *tree, Ino dir, const char *name);
/* Points a name at `ino`, or removes it for INO_NONE. */
void tree_set_entry(Tree *tree, Ino dir, const char *name, Ino ino);
/* One of the inode's names; NULL for the root and for an inode with none. */
const Edge *tree_link_of(const Tree *tree, Ino ino);
/* The key of a name in Inode.entries. */
uint64_t entry_key(const char *name);

/* Relative to the root, which is ".", or in another volume absolute. NULL if the inode has no name.
 */
char *tree_path(const Tree *tree, Ino ino);
char *tree_entry_path(const Tree *tree, Ino dir, const char *name);
