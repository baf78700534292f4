/* One trace of a workload that was killed and of the recovery that followed, with no power cut
 * between: what was not durable at the kill is still not durable during the recovery. */
#pragma once

#include "trace/format/trace.h"

/* `recovery` began on the workload's tree at `cut`, with nothing lost. */
Trace *trace_join(const Trace *workload, Seq cut, const Trace *recovery, GError **error);
