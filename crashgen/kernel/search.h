/* Crash states that a real kernel made: each is what a mounted crash image holds. */
#pragma once

#include "crashgen/search/search.h"
#include "trace/disk/volume.h"

typedef struct {
    const Effects *effects;
    VolumeOptions volume;
    uint64_t seed;
    Seq first_cut, last_cut; /* as in Search */
    Seq background_from;  /* commits and writeback are forced after this operation and later ones */
    Seq suspect;          /* an operation that is expected to be lost, or 0 */
    unsigned patience;    /* it ends after this many replays in a row that show nothing new */
    unsigned max_replays; /* or after this many in all; 0 for no limit */
    unsigned images_per_replay;
    /* Takes over the state, which has a patch and no digest. */
    Offer (*offer)(void *context, State *state);
    void *context;

    /* What was tried. */
    unsigned replays, images, unmountable;
} KernelSearch;

bool kernel_search_run(KernelSearch *search, GError **error);
