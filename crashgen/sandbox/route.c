#include "crashgen/sandbox/route.h"

#include "crashgen/sandbox/isolation.h"

enum { MAX_LINKS = 40 }; /* as in the kernel */

typedef struct {
    GString *at;   /* resolved; empty for the root */
    GString *rest; /* still to go */
    bool has_strayed, is_diverted;
} Walk;

char *region_read_link(const Region *region, Ino link)
{
    const Inode *inode = tree_inode(region->tree, link);
    region->observe(region->context, &(Read){.kind = READ_SIZE, .ino = link});
    region->observe(region->context,
                    &(Read){.kind = READ_DATA, .ino = link, .range = {.to = inode->size}});
    return inode_text(inode);
}

const char *directory_holding(char *const *directories, const char *path)
{
    while (*directories && !path_is_within(path, *directories))
        directories++;
    return *directories;
}

bool leads_to_directory(char *const *directories, const char *path)
{
    while (*directories && !path_is_within(*directories, path))
        directories++;
    return *directories != NULL;
}

static Ino region_find(const Region *region, Ino root, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path + 1, "/", -1);
    Ino ino = root;
    for (char **name = names; *name && ino; name++) {
        region->observe(region->context, &(Read){.kind = READ_ENTRY, .ino = ino, .name = *name});
        ino = tree_lookup(region->tree, ino, *name);
    }
    if (ino)
        region->observe(region->context, &(Read){.kind = READ_ATTRIBUTES, .ino = ino});
    return ino;
}

static bool may_climb(const char *path)
{
    g_autofree char *framed = g_strconcat("/", path, "/", NULL);
    return strstr(framed, "/../") != NULL;
}

/* What these are depends on who asks, and none is a file that a link could expose. */
static bool is_callers_own(const Walk *walk)
{
    return strcmp(walk->at->str, "/proc") == 0 &&
           g_regex_match_simple("^/((self/)?mounts|self/fd/[0-9]+)$", walk->rest->str, 0, 0);
}

static void go_up(Walk *walk)
{
    if (walk->at->len)
        g_string_truncate(walk->at, (size_t)(strrchr(walk->at->str, '/') - walk->at->str));
}

static void follow(Walk *walk, const char *target)
{
    if (*target == '/')
        g_string_truncate(walk->at, 0);
    g_string_prepend(walk->rest, target);
    g_string_prepend_c(walk->rest, '/');
}

/* Whether it went down to a name. */
static bool take_step(Walk *walk)
{
    const size_t length = strcspn(walk->rest->str + 1, "/");
    g_autofree char *name = g_strndup(walk->rest->str + 1, length);
    g_string_erase(walk->rest, 0, (gssize)length + 1);
    if (!*name || strcmp(name, ".") == 0)
        return false;
    if (strcmp(name, "..") == 0) {
        go_up(walk);
        return false;
    }
    g_string_append_printf(walk->at, "/%s", name);
    return true;
}

/* `mode` is 0, and `target` NULL, where the copy has no such thing. */
static bool differs_from_real(const char *path, mode_t mode, const char *target)
{
    struct stat real;
    g_autofree char *real_target = g_file_read_link(path, NULL);
    return lstat(path, &real) == 0 &&
           ((real.st_mode ^ mode) & S_IFMT || g_strcmp0(real_target, target) != 0);
}

/* If there is more to go, the kernel is left to say what is wrong. */
static RouteKind stop(Walk *walk, RouteKind kind)
{
    if (!walk->rest->len)
        return kind;
    if (kind == ROUTE_TO_REAL || may_climb(walk->rest->str))
        g_string_assign(walk->rest, "/.");
    return kind == ROUTE_TO_REAL ? kind : ROUTE_TO_NOWHERE;
}

static RouteKind walk_on(const World *world, Walk *walk)
{
    for (int links = 0; links < MAX_LINKS;) {
        /* Further links in the state are asked for in their turn. */
        if (directory_holding(world->directories, walk->at->str) && !may_climb(walk->rest->str))
            return walk->has_strayed ? ROUTE_TO_REAL : ROUTE_STAYS;
        if (is_callers_own(walk))
            return ROUTE_TO_REAL;
        if (!walk->rest->len)
            return ROUTE_TO_DIRECTORY;
        if (!take_step(walk) || leads_to_directory(world->directories, walk->at->str))
            continue;
        const char *path = walk->at->str;
        const char *volume = directory_holding(world->directories, path);
        const bool is_inside = volume != NULL;
        walk->has_strayed |= !is_inside;
        if (strcmp(path, OUTSIDE_PATH) == 0) {
            g_string_truncate(walk->at, 0);
            continue;
        }
        const Region *region = is_inside ? &world->state : &world->outside;
        const Ino root = is_inside && volume != world->directories[0]
                             ? tree_lookup(region->tree, INO_ROOT, volume)
                             : INO_ROOT;
        const Ino ino = region_find(region, root, path + (is_inside ? strlen(volume) : 0));
        const mode_t mode = ino ? tree_inode(region->tree, ino)->mode : 0;
        g_autofree char *target = S_ISLNK(mode) ? region_read_link(region, ino) : NULL;
        if (!is_inside && g_strcmp0(target, path) == 0) /* it stands for the real thing */
            return stop(walk, ROUTE_TO_REAL);
        walk->is_diverted |= !is_inside && differs_from_real(path, mode, target);
        if (target) {
            go_up(walk);
            follow(walk, target);
            links++;
        } else if (!S_ISDIR(mode)) {
            return stop(walk,
                        is_inside ? ROUTE_TO_REAL : (ino ? ROUTE_TO_FILE : ROUTE_TO_NEW_NAME));
        }
    }
    return ROUTE_LOOPS;
}

Route route_find(const World *world, const char *from, const char *target)
{
    g_autoptr(GString) at = g_string_new(strcmp(from, "/") == 0 ? "" : from);
    g_autoptr(GString) rest = g_string_new(NULL);
    Walk walk = {
        .at = at, .rest = rest, .has_strayed = !directory_holding(world->directories, from)};
    guint depth = 0;
    for (const char *slash = at->str; (slash = strchr(slash, '/')); slash++)
        depth++;
    follow(&walk, target);
    const RouteKind kind = walk_on(world, &walk);
    return (Route){.kind = kind,
                   .path = g_strconcat(at->len ? at->str : "/", rest->str, NULL),
                   .reached = at->len,
                   .depth = depth,
                   .is_diverted = walk.is_diverted};
}

void route_clear(Route *route)
{
    g_clear_pointer(&route->path, g_free);
}
