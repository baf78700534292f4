/* Where a link leads, in a world that is the state at its directories and the copy of the real
 * filesystem everywhere else. */
#pragma once

#include "fs/fuse/fs.h"

/* A tree, and who must hear of a read before it is made. */
typedef struct {
    const Tree *tree;
    ReadObserver *observe;
    void *context;
} Region;

typedef struct {
    char **directories; /* of the state's volumes */
    Region state, outside;
} World;

/* The one of `directories` that holds the path, or NULL. */
const char *directory_holding(char *const *directories, const char *path);
/* Whether the path is one of them, or lies above one. */
bool leads_to_directory(char *const *directories, const char *path);

typedef enum {
    ROUTE_STAYS,        /* it meets nothing but the state and the directories above it */
    ROUTE_TO_REAL,      /* back into the state, or to a device that stores nothing */
    ROUTE_TO_DIRECTORY, /* these four end outside */
    ROUTE_TO_FILE,
    ROUTE_TO_NEW_NAME, /* that a directory lacks */
    ROUTE_TO_NOWHERE,  /* not even to such a directory */
    ROUTE_LOOPS,
} RouteKind;

typedef struct {
    RouteKind kind;
    char *path;       /* absolute; outside the state it has no link and no ".." */
    size_t reached;   /* the length of it up to where the walk stopped */
    guint depth;      /* of the link's directory */
    bool is_diverted; /* by a change to the copy: among the real files it would go elsewhere */
} Route;

/* Of a link with this target, in the directory `from`. */
Route route_find(const World *world, const char *from, const char *target);
void route_clear(Route *route);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Route, route_clear)

char *region_read_link(const Region *region, Ino link);
