/* A volume as the recorder knows it. */
#pragma once

#include "trace/tree/tree.h"
#include "util/file.h"

typedef struct {
    Ino root;
    char *path;        /* by which we reach the mount */
    char *link;        /* the path in the tree of a link that leads there; may be NULL */
    dev_t device;      /* of the mount */
    dev_t real_device; /* of the directory under it: a syncfs of that would have covered it too */
    Fd real;           /* whose free space it shows; not ours to close */
} Mounted;
