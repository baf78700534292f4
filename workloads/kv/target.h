/* What the key-value load runs against: the embedded store, or database servers. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "util/error.h"

typedef int64_t Key;

enum { KV_MAX_VALUE = 16 << 20 };

/* Where one operation's time went. */
typedef struct {
    GTimeSpan queue; /* waiting for a client, a connection or the next group commit */
    GTimeSpan latch, wal_sync, segment_switch, server;
    const char *latch_holder; /* NULL if the latch was free */
} KvWaits;

typedef struct {
    unsigned client;
    Key key;
    const uint8_t *value; /* NULL for a read, which need not find its key */
    size_t length;
    KvWaits waits;
} KvRequest;

typedef struct KvTarget KvTarget;

struct KvTarget {
    /* Called by many threads at once. */
    bool (*perform)(KvTarget *target, KvRequest *request, GError **error);
    void (*end_ramp)(KvTarget *target); /* may be NULL */
    bool survives_errors;
    _Atomic int64_t stopped_at; /* when the load ended, or 0: a silent server is not awaited */
};
