/* The options and arguments of `powercut kv`. */
#pragma once

#include "cli/cli.h"
#include "workloads/kv/load.h"
#include "workloads/kv/store.h"

typedef enum { KV_LOAD_STORE, KV_LOAD_SERVERS, KV_VERIFY } KvJob;

typedef struct {
    KvJob job;
    KvLoadOptions load;
    KvStoreOptions store;
    uint64_t connections;
} KvOptions;

bool kv_options_parse(Invocation *invocation, KvOptions *options, GError **error);
