/* The identity of a tree: its paths, hard links, types, modes, owners, extended attributes,
 * contents and acks. Times, inode numbers and the way that the bytes got there are left out. */
#pragma once

#include "trace/tree/tree.h"
#include "util/hash.h"

typedef struct Digester Digester;

Digester *digester_new(void);
void digester_free(Digester *digester);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digester, digester_free)

/* Costs what differs from the tree of the call before, whose bytes must still be mapped. */
Hash digester_digest(Digester *digester, const Tree *tree);
