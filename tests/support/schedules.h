#pragma once

#include "trace/format/trace.h"
#include "workloads/simulator/simulation.h"

/* What simulator_record gives, but from the disk in memory. */
Trace *schedule_in_memory(const SimulatorOptions *options, const Policy *policy, uint32_t seed);

/* Each policy in turn. */
const Policy *policy_for_seed(uint32_t seed);
