/* Sees sync and syncfs where no filter can, as FUSE passes neither on. Each volume has a canary: a
 * page that the agent keeps dirty, and that those calls make the kernel write. What is decided here
 * is when to dirty it again, and whether anything else can have caused such a write.
 *
 * A canary is sheltered where the kernel passes over a congested FUSE mount in all writeback but
 * that of a sync: then nothing else can. Before Linux 5.18 it does not, and recent kernels no
 * longer tell a sync's writeback of FUSE from any other. There the canary is exposed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { CANARY_NONE, CANARY_SHELTERED, CANARY_EXPOSED } CanaryKind;

/* How often canary_needs_renewal is to be asked. */
enum { CANARY_TICK_MS = 25 };

/* A bit for each volume's index. */
typedef uint32_t VolumeSet;

/* What makes the kernel write back of its own accord. */
typedef struct {
    int64_t interval, expiry; /* its timer's period, and the age at which that writes a page */
    uint64_t dirty, limit;    /* pages: over the limit, the timer and any writer start writeback */
    uint64_t scanned;         /* by reclaim, which may start it too */
} Weather;

typedef struct {
    CanaryKind kind;
    VolumeSet all;
    VolumeSet clean;    /* a sync of these would go unseen */
    VolumeSet own;      /* their next write is the agent's doing */
    VolumeSet settling; /* dirtied just now, which may itself start writeback */
    unsigned rounds;
    Weather weather;
    int64_t renewed, observed;
    uint64_t written_back; /* bytes of mapped files, since they were all last clean */
} Canary;

Canary canary_new(guint volumes);

/* False if that write needs no judgement. */
bool canary_note_write(Canary *canary, guint volume);
/* Whether only a sync explains the last write. Once the writeback that came with it is counted. */
bool canary_is_credible(Canary *canary, int64_t now);

/* Whether the agent should sync the mounts: that restarts the kernel's timer and the page's age. */
bool canary_needs_renewal(Canary *canary, int64_t now);
void canary_begin_renewal(Canary *canary, int64_t now);
/* The agent is about to dirty the canaries. Returns how long to wait after that. */
int64_t canary_begin_arming(Canary *canary, bool has_mappings);
/* False if one is clean again already, and another try is due. */
bool canary_end_arming(Canary *canary);
