/* What the commands on the built-in WAL share. */
#pragma once

#include "cli/campaigns/campaign_options.h"
#include "workloads/wal/simulator.h"

/* Leaves *size alone if `text` is NULL. */
bool cli_segment_size(const char *text, uint64_t least, uint64_t *size, GError **error);
/* Each must be NAME=VALUE, and is trimmed in place. There may be none. */
bool cli_settings(char **settings, GError **error);

typedef struct {
    CampaignFlags campaign;
    char *policy, *schedules, *segment_size, *segments, *old_segments, *writers;
    gboolean preallocate;
} LabFlags;

void lab_flags_add(LabFlags *flags, Invocation *invocation);
void lab_flags_clear(LabFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LabFlags, lab_flags_clear)

/* Runs the campaigns and prints the table of policies against models. */
Results *compare_policies(LabFlags *flags, const Invocation *invocation, GError **error);
