#include "trace/disk/gather.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "trace/disk/export.h"
#include "util/array.h"

/* Reserved, so that no name of the tree is in the way. */
static char *place_of(const Trace *trace, const TraceVolume *volume)
{
    const ptrdiff_t index = volume - &g_array_index(trace->volumes, TraceVolume, 0);
    return index ? g_strdup_printf(RESERVED_PREFIX "volume-%td", index + 1) : g_strdup(".");
}

/* The link that brought a volume in may get there by way of other links. */
static const TraceVolume *volume_behind(const Trace *trace, Ino link)
{
    g_autofree char *path =
        tree_inode(trace_start(trace), link) ? tree_path(trace_start(trace), link) : NULL;
    ARRAY_EACH (const TraceVolume, volume, trace->volumes)
        if (path && g_strcmp0(volume->link, path) == 0)
            return volume;
    return NULL;
}

static char *absolute_target(const Trace *trace, const Tree *tree, Ino link)
{
    const TraceVolume *brought = volume_behind(trace, link);
    if (brought)
        return g_strdup(brought->path);
    g_autofree char *in_tree = tree_path(tree, tree_link_of(tree, link)->ino);
    g_autofree char *parent = g_canonicalize_filename(in_tree, trace->directory);
    g_autofree char *target = inode_text(tree_inode(tree, link));
    return g_canonicalize_filename(target, parent);
}

static const TraceVolume *volume_holding(const Trace *trace, const char *path)
{
    const TraceVolume *found = NULL;
    ARRAY_EACH (const TraceVolume, volume, trace->volumes)
        if (path_is_within(path, volume->path) &&
            (!found || path_is_within(volume->path, found->path)))
            found = volume;
    return found;
}

/* Relative, so that the copy can be moved. NULL if the link is to stay as it is. */
static char *new_target(const Trace *trace, const Tree *tree, Ino link)
{
    g_autofree char *target = absolute_target(trace, tree, link);
    const TraceVolume *volume = volume_holding(trace, target);
    if (!volume || (volume->root == INO_ROOT && tree_inode(tree, link)->volume == INO_ROOT))
        return NULL;
    g_autoptr(GString) way_up = g_string_new(NULL);
    for (Ino dir = tree_link_of(tree, link)->ino; dir != INO_ROOT;
         dir = tree_link_of(tree, dir)->ino)
        g_string_append(way_up, "../");
    g_autofree char *place = place_of(trace, volume);
    return g_strconcat(way_up->str, place, target + strlen(volume->path), NULL);
}

static void point_links_at_copies(const Trace *trace, Tree *tree, GPtrArray *targets)
{
    for (Ino ino = INO_ROOT; ino <= tree->last_ino; ino++) {
        const Inode *inode = tree_inode(tree, ino);
        char *target =
            S_ISLNK(inode->mode) && inode->name_count ? new_target(trace, tree, ino) : NULL;
        if (!target)
            continue;
        g_ptr_array_add(targets, target);
        Inode *link = tree_edit(tree, ino);
        inode_resize(link, strlen(target));
        extents_put(&link->content, (Range){0, link->size}, (const uint8_t *)target);
    }
}

static bool export_further(const Trace *trace, const Tree *tree, const TraceVolume *volume,
                           Fd directory, const char *path, GError **error)
{
    g_autofree char *place = place_of(trace, volume);
    g_autofree char *shown = g_build_filename(path, place, NULL);
    g_auto(Fd) root =
        mkdirat(directory, place, S_IRWXU) == 0
            ? openat(directory, place, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
            : -1;
    if (root < 0)
        return fail_errno(error, "cannot make %s", shown);
    if (!tree_export(tree, volume->root, root, shown, error))
        return false;
    note("%s is in %s, and the state's links to it lead there", volume->path, shown);
    return true;
}

bool tree_export_all(const Trace *trace, const Tree *tree, Fd directory, const char *path,
                     GError **error)
{
    g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func(g_free);
    g_auto(Tree) copy = tree_fork(tree);
    if (trace->volumes->len > 1)
        point_links_at_copies(trace, &copy, targets);
    /* The first comes last: its mode may bar new names. */
    ARRAY_EACH (const TraceVolume, volume, trace->volumes)
        if (volume->root != INO_ROOT &&
            !export_further(trace, &copy, volume, directory, path, error))
            return false;
    return tree_export(&copy, INO_ROOT, directory, path, error);
}
