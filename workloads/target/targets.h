/* Every target, with the options that it takes. */
#pragma once

#include "fs/record/recording.h"
#include "workloads/file/rehearsal.h"
#include "workloads/postgres/script.h"
#include "workloads/simulator/simulator.h"
#include "workloads/target/target.h"

/* A trace of the user's own. Its options are the Trace. */
extern const Target trace_target;

/* The built-in WAL: a trial for each policy, with random schedules. */
extern const Target wal_target;
/* The same with every schedule that has few preemptions. */
extern const Target wal_bounded_target;

typedef struct {
    const GPtrArray *policies;
    SimulatorOptions simulator;
    const Study *study; /* that it is for */
    uint64_t schedules;
    /* For the second. It takes each size of checkpoint from this one to the simulator's. */
    uint64_t preemptions, fewest_old_segments;
} WalTargetOptions;

/* Which schedules the second runs. */
char *wal_describe_bound(const WalTargetOptions *options);

/* Real servers: a trial for each build and scenario. */
extern const Target postgres_target;
/* The same, with the first build as the baseline of the others. */
extern const Target postgres_comparison_target;

typedef struct {
    char **bindirs; /* as typed; NULL for the installed server */
    const GPtrArray *scenarios;
    const Script *script; /* may be NULL */
    uint64_t segment_size;
    char **settings;
    RecordingOptions recording;
} PostgresTargetOptions;

/* Target files: a trial for each. */
extern const Target file_target;

typedef struct {
    const GPtrArray *files; /* of TargetFile, resolved */
    RehearsalOptions rehearsal;
    uint32_t jobs; /* 0 for as many as suit each program */
} FileTargetOptions;
