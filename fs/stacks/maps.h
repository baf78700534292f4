/* What a thread has mapped where, and the files behind its code. */
#pragma once

#include "fs/process/memory_map.h"
#include "fs/stacks/module.h"

typedef struct {
    Mapping mapping;
    Module *module;        /* kept by maps_module */
    uint64_t last_checked; /* for the caller's use */
} Region;

/* Every file met so far, opened once for all processes. */
typedef struct Modules Modules;
Modules *modules_new(void);
void modules_free(Modules *modules);

typedef struct Maps Maps;
/* Empty until it is read. */
Maps *maps_new(uint32_t thread);
void maps_free(Maps *maps);
/* Sets errno on failure. */
bool maps_read(Maps *maps);

Region *maps_find(const Maps *maps, uint64_t address);
/* Whether the same file is mapped there now. Far cheaper than reading them all again. */
bool maps_still_hold(const Maps *maps, const Region *region);
Module *maps_module(const Maps *maps, Region *region, Modules *modules);
