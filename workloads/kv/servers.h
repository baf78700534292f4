/* Servers that speak PostgreSQL's protocol, as a target. No message shows a URL. */
#pragma once

#include "workloads/kv/target.h"

/* Client N uses URL N modulo their number. A server's clients share at most `most_connections`. */
KvTarget *kv_servers_open(char *const *urls, uint64_t clients, uint64_t most_connections,
                          GError **error);
void kv_servers_close(KvTarget *target);
