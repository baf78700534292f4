#include "crashgen/campaign/sources.h"

#include "crashgen/kernel/source.h"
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

static GArray *all_sources(void)
{
    GArray *sources = ARRAY_NEW(Source);
    for (const Model *model = all_models; model->name; model++)
        ARRAY_PUSH(sources, Source, .name = model->name, .model = model,
                   .filesystem = model->is_filesystem ? model->name : NULL, .run = search_model);
    for (size_t i = 0; i < G_N_ELEMENTS(observers); i++) {
        Source source = observers[i];
        source.model = model_named("posix", NULL);
        source.observes = true;
        g_array_append_val(sources, source);
    }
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
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", each->name);
    }
    return fail(error, "there is no model '%s'; the models are %s", name, known->str);
}
