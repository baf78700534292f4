/* A program that runs on a recording, with its sync and syncfs calls watched. */
#pragma once

#include "fs/process/supervisor.h"
#include "fs/record/recording.h"

typedef struct Workload Workload;

/* The caller's environment, plus POWERCUT_DIR and POWERCUT_ACKS. */
char **workload_environment(const char *directory);

/* `recording` may be NULL. */
Workload *workload_start(Recording *recording, Program program, GError **error);
void workload_signal(const Workload *workload, int signal);
bool workload_has_ended(const Workload *workload);

/* Returns the command's wait status once all that it started has ended, and frees. An interrupt is
 * passed on; a second one, or five seconds without an end, kills the program. */
int workload_wait(Workload *workload);
