/* What the commands on the built-in WAL share. */
#pragma once

#include "cli/campaigns/campaign_options.h"
#include "workloads/simulator/simulator.h"

/* Leaves *size alone if `text` is NULL. */
bool cli_segment_size(const char *text, uint64_t least, uint64_t *size, GError **error);
/* Each must be NAME=VALUE, and is trimmed in place. There may be none. */
bool cli_settings(char **settings, GError **error);

typedef struct {
    CampaignFlags campaign;
    char *policy, *schedules, *preemptions, *segment_size, *segments, *old_segments, *writers;
    gboolean preallocate;
} SimulatorFlags;

void simulator_flags_add(SimulatorFlags *flags, Invocation *invocation);
void simulator_flags_clear(SimulatorFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SimulatorFlags, simulator_flags_clear)

/* Runs the campaigns and prints the table of policies against models. */
Results *compare_policies(SimulatorFlags *flags, const Invocation *invocation, GError **error);
