#include "crashgen/campaign/sources.h"

#include "crashgen/kernel/source.h"
#include "crashgen/sampling/sampling.h"
#include "util/array.h"

/* Those beside the models. posix explains their states. */
static const Source observers[] = {
    {.name = "kernel-ext4",
     .filesystem = "ext4",
     .is_available = kernel_source_is_available,
     .run = kernel_source_run},
    {.name = "kernel-xfs",
     .filesystem = "xfs",
     .is_available = kernel_source_is_available,
     .run = kernel_source_run},
    {.name = "kernel-btrfs",
     .filesystem = "btrfs",
     .is_available = kernel_source_is_available,
     .run = kernel_source_run},
};

static bool search_model(const Source *source, SourceRequest *request, GError **error)
{
    return search_run(&request->search);
}

static bool is_for_targets(const Source *source, GError **error)
{
    return fail(error, "%s is no --model: `powercut test --native %s` gives it", source->name,
                source->filesystem);
}

/* A disk keeps its writes as a file does under posix, with a flush for an fsync. */
static const Source disks[] = {
    {.name = "native-ext4", .filesystem = "ext4"},
    {.name = "native-xfs", .filesystem = "xfs"},
    {.name = "native-btrfs", .filesystem = "btrfs"},
};

static GArray *all_sources(void)
{
    GArray *sources = ARRAY_NEW(Source);
    for (const Model *model = all_models; model->name; model++)
        ARRAY_PUSH(sources, Source, .name = model->name, .model = model,
                   .filesystem = model->is_filesystem ? model->name : NULL, .run = search_model);
    ARRAY_PUSH(sources, Source, .name = postgres_model.name, .model = &postgres_model,
               .run = search_model);
    for (size_t i = 0; i < G_N_ELEMENTS(observers); i++) {
        Source source = observers[i];
        source.model = model_named("posix", NULL);
        source.observes = true;
        g_array_append_val(sources, source);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(disks); i++)
        ARRAY_PUSH(sources, Source, .name = disks[i].name, .model = model_named("posix", NULL),
                   .filesystem = disks[i].filesystem, .crashes_disk = true,
                   .is_available = is_for_targets, .run = search_model);
    return sources;
}

bool source_named(const char *name, Source *source, GError **error)
{
    g_autoptr(GArray) sources = all_sources();
    g_autoptr(GString) known = g_string_new(NULL);
    ARRAY_EACH (const Source, each, sources) {
        if (g_ascii_strcasecmp(name, each->name) == 0) {
            *source = *each;
            return true;
        }
        if (!each->crashes_disk)
            g_string_append_printf(known, "%s%s", known->len ? ", " : "", each->name);
    }
    return fail(error, "there is no model '%s'; the models are %s", name, known->str);
}
