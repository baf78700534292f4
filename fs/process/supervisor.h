/* A process between powercut and a workload. Nothing that the workload starts outlives it: what is
 * left when the command ends is asked to stop and then killed, and if powercut goes, even by
 * kill -9, all is killed at once. It passes on powercut's signals, and ends as the command did. */
#pragma once

#include "util/file.h"

typedef struct {
    char **command;
    char **environment;     /* NAME=VALUE, on top of ours; may be NULL */
    bool output_to_errors;  /* its standard output goes to our standard error */
    const char *server_log; /* if set, it is a server: in a session of its own, in /, with its
                               output there */
    uid_t uid;              /* a server's, if we are root */
    gid_t gid;
} Program;

typedef struct {
    pid_t pid;
    Fd command_ended; /* readable from then on; leftovers may still be running */
} Supervisor;

/* Returns once the command has been executed. */
bool supervisor_start(Supervisor *supervisor, const Program *program, GError **error);
