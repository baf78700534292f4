#include "crashgen/sandbox/links.h"

#include <sys/syscall.h>

#include "crashgen/sandbox/isolation.h"
#include "fs/process/blocked_call.h"

/* With more, the launcher and we could each wait for the other to read. */
enum { MAX_WAITING = 16 };

/* A readlink that waits for the launcher. */
typedef struct {
    Reply *reply;
    char *directory;
    char *target, *in_copy; /* its answers: if the directory gets covered, and if not */
} Cover;

struct Links {
    const World *world;
    const Launcher *launcher;
    char *working_directory, *temporary_directory;
    bool may_cover;
    GQueue waiting;     /* of Cover, in the order of asking */
    GPtrArray *covered; /* in this run */
    Dangling *dangling;
};

Links *links_new(const World *world, const Launcher *launcher, Dangling *dangling)
{
    Links *links = g_new(Links, 1);
    *links = (Links){.world = world,
                     .launcher = launcher,
                     .working_directory = path_resolve("."),
                     .temporary_directory = path_resolve(g_get_tmp_dir()),
                     .covered = g_ptr_array_new_with_free_func(g_free),
                     .dangling = dangling};
    return links;
}

void links_free(Links *links)
{
    links_stop_covering(links);
    g_ptr_array_unref(links->covered);
    g_free(links->working_directory);
    g_free(links->temporary_directory);
    g_free(links);
}

void links_begin_run(Links *links)
{
    g_assert(g_queue_is_empty(&links->waiting));
    g_ptr_array_set_size(links->covered, 0);
    links->may_cover = true;
}

void links_note_cover(Links *links, int refusal)
{
    g_autofree Cover *cover = g_queue_pop_head(&links->waiting);
    if (!cover) /* it has been given up */
        return;
    reply_send_link(cover->reply, refusal ? cover->in_copy : cover->target);
    if (!refusal)
        g_ptr_array_add(links->covered, g_steal_pointer(&cover->directory));
    g_free(cover->directory);
    g_free(cover->target);
    g_free(cover->in_copy);
}

void links_stop_covering(Links *links)
{
    links->may_cover = false;
    while (!g_queue_is_empty(&links->waiting))
        links_note_cover(links, ECANCELED);
}

/* With several names there is no telling which was used, so one that leaves the state decides. */
static Route route_of(const World *world, const Region *region, Ino link, const char *target)
{
    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
    MAP_EACH (Edge, name, tree_inode(region->tree, link)->links) {
        g_autofree char *below = tree_path(region->tree, name.item->ino);
        g_ptr_array_add(
            directories,
            g_canonicalize_filename(below, region == &world->state ? world->directories[0] : "/"));
    }
    Route route = {.kind = ROUTE_STAYS};
    for (guint i = 0; i < directories->len && route.kind <= ROUTE_TO_REAL; i++) {
        route_clear(&route);
        route = route_find(world, directories->pdata[i], target);
    }
    return route;
}

/* For a process whose root lies in the state, no link leads out. */
static bool is_confined(const World *world, uint32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/root", pid);
    g_autofree char *root = g_file_read_link(path, NULL);
    return root && directory_holding(world->directories, root);
}

/* In doubt it is following the link, which has the safe answer. */
static bool is_in_readlink(uint32_t pid)
{
    g_auto(Fd) file = blocked_call_open(pid);
    BlockedCall call;
    if (file < 0 || !blocked_call_read(file, &call))
        return false;
#ifdef SYS_readlink
    if (call.number == SYS_readlink)
        return true;
#endif
    return call.number == SYS_readlinkat;
}

static bool is_covered(const Links *links, const char *directory)
{
    for (guint i = 0; i < links->covered->len; i++)
        if (path_is_within(directory, links->covered->pdata[i]))
            return true;
    return false;
}

static bool can_be_covered(const Links *links, const char *directory)
{
    const char *const kept[] = {links->working_directory, links->temporary_directory, OUTSIDE_PATH};
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (path_is_within(kept[i], directory))
            return false;
    return links->may_cover && !leads_to_directory(links->world->directories, directory) &&
           links->waiting.length < MAX_WAITING && !path_is_within(directory, "/proc");
}

/* A relative target stays so, since a program may put the link's directory before it. */
static void answer_dangling(Links *links, const Route *route, const char *target,
                            const char *in_copy, Reply *reply)
{
    g_autofree char *missing = g_strndup(route->path, route->reached);
    if (is_covered(links, missing) || dangling_may_tell(links->dangling, missing)) {
        reply_send_link(reply, target);
        return;
    }
    g_autoptr(GString) stand_in = g_string_new(in_copy + (*target != '/'));
    for (guint i = 0; *target != '/' && i < route->depth; i++)
        g_string_prepend(stand_in, "../");
    reply_send_link(reply, stand_in->str);
}

static void answer_readlink(Links *links, const Route *route, const char *target,
                            const char *in_copy, Reply *reply)
{
    /* Beside a file lie its journal and the like. */
    g_autofree char *directory =
        route->kind == ROUTE_TO_DIRECTORY ? g_strdup(route->path) : g_path_get_dirname(route->path);
    if (is_covered(links, directory)) {
        reply_send_link(reply, target);
    } else if (can_be_covered(links, directory) && launcher_cover(links->launcher, directory)) {
        const Cover cover = {.reply = reply,
                             .directory = g_steal_pointer(&directory),
                             .target = g_strdup(target),
                             .in_copy = g_strdup(in_copy)};
        g_queue_push_tail(&links->waiting, g_memdup2(&cover, sizeof cover));
    } else if (route->kind == ROUTE_TO_NEW_NAME) {
        answer_dangling(links, route, target, in_copy, reply);
    } else {
        reply_send_link(reply, in_copy);
    }
}

void links_answer(Links *links, const Region *region, Ino link, uint32_t pid, Reply *reply)
{
    g_autofree char *target = region_read_link(region, link);
    g_auto(Route) route = route_of(links->world, region, link, target);
    if (route.kind == ROUTE_STAYS || is_confined(links->world, pid)) {
        reply_send_link(reply, target);
        return;
    }
    const bool is_followed = !is_in_readlink(pid);
    g_autofree char *in_copy = g_strconcat(OUTSIDE_PATH, route.path, NULL);
    if (route.kind == ROUTE_LOOPS && is_followed)
        reply_send(reply, ELOOP);
    else if (is_followed || route.is_diverted)
        reply_send_link(reply, route.kind == ROUTE_TO_REAL ? route.path : in_copy);
    else if (route.kind == ROUTE_LOOPS || route.kind == ROUTE_TO_REAL)
        reply_send_link(reply, target);
    else if (route.kind == ROUTE_TO_NOWHERE)
        answer_dangling(links, &route, target, in_copy, reply);
    else
        answer_readlink(links, &route, target, in_copy, reply);
}
