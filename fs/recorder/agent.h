/* A helper process that does, on our own mounts, what the server must not: it may have to wait for
 * the server, and if powercut is killed meanwhile, only another process gets out of that.
 *
 * It has the kernel write back the dirty pages of mapped files, and it can keep the canaries. */
#pragma once

#include "fs/recorder/canary.h"
#include "fs/recorder/mounted.h"

typedef struct {
    pid_t pid;
    Fd socket; /* -1 if it is not running; readable when an answer has come */
} Agent;

typedef enum { AGENT_BUSY, AGENT_DONE, AGENT_GONE } AgentAnswer;
typedef struct {
    CanaryKind canary_kind;
    bool has_failed_to_open;
} AgentReport;

typedef enum { FLUSH_EVERYTHING = 1, FLUSH_ARMS = 2 } FlushFlags;

/* Not for the serving thread. `volumes` is of Mounted. False if it cannot be started. */
bool agent_start(Agent *agent, const GArray *volumes, bool keeps_canary);
/* Lets it go. It needs the server until agent_wait has returned. */
void agent_dismiss(Agent *agent);
void agent_wait(Agent *agent);

/* None of these waits. `path` is relative to that volume. */
void agent_open(const Agent *agent, Ino ino, guint volume, const char *path);
void agent_close(const Agent *agent, Ino ino);
/* Writes back the open files, or everything, and may dirty the canaries again. One answer is due.
 */
void agent_flush(const Agent *agent, FlushFlags flags);
AgentAnswer agent_poll(const Agent *agent, AgentReport *report);
