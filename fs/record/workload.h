/* A program that runs on a recording, with its sync and syncfs calls watched. */
#pragma once

#include "fs/record/recording.h"

typedef struct Workload Workload;

/* The caller's environment, plus POWERCUT_DIR and POWERCUT_ACKS. */
char **workload_environment(const char *directory);

/* `recording` may be NULL. `prepare`, unless NULL, runs in the child just before the exec. */
Workload *workload_start(Recording *recording, char **command, GSpawnChildSetupFunc prepare,
                         void *context, GError **error);
void workload_signal(const Workload *workload, int signal);
bool workload_has_ended(const Workload *workload);

/* Returns the wait status, and frees. An interrupt is passed on; a second one, or five seconds
 * without an end, kills the program. */
int workload_wait(Workload *workload);
