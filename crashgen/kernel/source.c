#include "crashgen/kernel/source.h"

#include "crashgen/kernel/search.h"
#include "crashgen/sampling/sampling.h"

enum { PATIENCE = 12, MIN_IMAGES = 12, MAX_IMAGES = 400 };

bool kernel_source_is_available(const Source *source, GError **error)
{
    return volume_is_possible(&(VolumeOptions){.type = source->filesystem}, error);
}

bool kernel_source_run(const Source *source, SourceRequest *request, GError **error)
{
    const Plan *plan = request->search.plan;
    KernelSearch search = {
        .effects = plan->effects,
        .seed = (uint64_t)HASH_OF(request->search.seed, request->shard),
        .volume = {.type = source->filesystem,
                   .mkfs_options = request->options.mkfs_options,
                   .mount_options = request->options.mount_options},
        .patience = PATIENCE,
        .offer = request->offer_observed,
        .context = request->search.context,
        .images_per_replay = (unsigned)CLAMP(plan->trace->sync_count * 2, MIN_IMAGES, MAX_IMAGES),
    };
    if (request->search.budget && kernel_search_run(&search, error) && search.unmountable)
        error_set(error, 0,
                  "the kernel could not mount %u of %u crash images, so those went unchecked",
                  search.unmountable, search.images);
    return false;
}
