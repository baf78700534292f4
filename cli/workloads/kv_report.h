/* What `powercut kv` prints, in the layout of `cockroach workload run`. */
#pragma once

#include "cli/workloads/kv_options.h"

/* False if nobody reads the output any more. */
bool kv_print_progress(const KvProgress *progress);
/* `store` is NULL for servers. */
void kv_print_summary(const KvLoadOptions *options, const KvFigures *figures,
                      const KvStoreFigures *store, Format format);
void kv_print_verdict(const KvVerdict *verdict, Format format);
