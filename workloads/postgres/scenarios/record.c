#include <stdio.h>
#include <sys/stat.h>

#include "util/embed.h"
#include "workloads/postgres/scenarios/scenario.h"

EMBED_TEXT(setup_sql, "workloads/postgres/scenarios/sql/setup.sql");

static bool add_amcheck(const Cluster *cluster, const char *database)
{
    g_autoptr(PGconn) connection = cluster_connect(cluster, database, NULL);
    return connection && sql_run(connection, "CREATE SCHEMA powercut", NULL, NULL) &&
           sql_run(connection, "CREATE EXTENSION amcheck SCHEMA powercut", NULL, NULL);
}

/* Runs the script's part before the start. And it stops the server. */
static bool play_unrecorded(Cluster *cluster, const Script *script, Strictness strictness,
                            GError **error)
{
    Driver driver = {.recorded = cluster, .served = cluster};
    script_play(script, strictness, &driver);
    g_clear_pointer(&driver.client, PQfinish);
    /* This makes the tables' other forks, and sets the hint bits that would clutter the trace. */
    driver_do(&driver, "VACUUM (FREEZE)");
    driver_clear(&driver);
    cluster_stop(cluster);
    if (driver.error)
        g_propagate_error(error, driver.error);
    return !driver.error;
}

#define UNRECORDED WORDS("fsync=off", "wal_recycle=off", "archive_mode=off")

bool scenarios_prepare(Cluster *cluster, GError **error)
{
    g_autoptr(PGconn) first = cluster_start(cluster, NULL, UNRECORDED, error)
                                  ? cluster_connect(cluster, "postgres", error)
                                  : NULL;
    if (!first)
        return false;
    if (!add_amcheck(cluster, "postgres") || !add_amcheck(cluster, "template1"))
        note(
            "%s has no amcheck, so its indexes go unchecked: run `make install` in contrib/amcheck",
            cluster->bindir);
    g_autoptr(Script) setup = script_new("setup", setup_sql);
    return play_unrecorded(cluster, setup, MUST_SUCCEED, error);
}

/* One recording, and the clusters that it takes. */
typedef struct {
    const Scenario *scenario;
    const Script *script; /* NULL if the scenario drives itself */
    Strictness strictness;
    Scratch *scratch;
    Cluster *recorded, *primary; /* the second is NULL if the first is one */
} Stage;

static void stage_clear(Stage *stage)
{
    g_clear_pointer(&stage->primary, cluster_free);
    g_clear_pointer(&stage->recorded, cluster_free);
    g_clear_pointer(&stage->scratch, scratch_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stage, stage_clear)

static bool make_directory(const Cluster *cluster, const char *path, GError **error)
{
    return (mkdir(path, 0700) == 0 && chown(path, cluster->user.uid, cluster->user.gid) == 0) ||
           fail_errno(error, "cannot make %s", path);
}

static bool make_volumes(const Cluster *cluster, GError **error)
{
    g_autofree char *link = g_build_filename(cluster->data, "pg_wal", NULL);
    g_autofree char *wal = g_build_filename(cluster->home, "wal", NULL);
    g_autofree char *space = g_build_filename(cluster->home, "space", NULL);
    if (rename(link, wal) != 0 || symlink(wal, link) != 0)
        return fail_errno(error, "cannot move %s", link);
    return make_directory(cluster, space, error);
}

static bool make_follower(const Stage *stage, GError **error)
{
    const Cluster *cluster = stage->recorded;
    g_autofree char *source =
        g_strdup_printf("primary_conninfo=host='%s' port=5432 user=postgres", stage->primary->home);
    /* The last segment is short if the power was cut while it was being padded. */
    const char *restore =
        "restore_command=cp received/%f %p 2>&- || "
        "{ cp received/%f.partial %p 2>&- && truncate -r \"$(ls -S pg_wal/0* | head -1)\" %p; }";
    if (stage->scenario->role == ROLE_STANDBY)
        return cluster_append(cluster, "standby.signal", "", error) &&
               cluster_configure(cluster, "postgresql.conf", WORDS(source, "restore_command=false"),
                                 error);
    g_autofree char *received = g_build_filename(cluster->data, "received", NULL);
    return make_directory(cluster, received, error) &&
           cluster_append(cluster, "recovery.signal", "", error) &&
           cluster_configure(cluster, "postgresql.conf", WORDS(restore), error);
}

static bool take_backup(const Stage *stage, Recording *recording, GError **error)
{
    g_autoptr(PGconn) is_up = cluster_connect(stage->primary, "postgres", error);
    return is_up &&
           cluster_run(stage->recorded, recording,
                       WORDS("pg_basebackup", "-h", stage->primary->home, "-p", "5432", "-U",
                             "postgres", "--checkpoint=fast", recording ? NULL : "--no-sync"),
                       error);
}

/* The longest delays that there are. */
#define IDLE_WRITERS                                                                               \
    WORDS("wal_writer_delay=10s", "wal_writer_flush_after=1GB", "bgwriter_delay=10s")

/* The WAL writer flushes the first time that it has anything to write, and after that only once its
 * delay is over. Later versions do not wake it for this, nor for anything else as small. */
static void spend_wal_writers_flush(Driver *driver)
{
    driver_do(driver, "SET LOCAL synchronous_commit = off; SELECT pg_logical_emit_message(true, "
                      "'', repeat('x', 10000))");
    driver_do(driver, "DO $$ BEGIN FOR i IN 1..50 LOOP "
                      "EXIT WHEN pg_current_wal_insert_lsn() - pg_current_wal_flush_lsn() < 8192; "
                      "PERFORM pg_sleep(0.004); END LOOP; END $$");
    driver_do(driver, "SELECT pg_logical_emit_message(true, '', '')");
}

static bool set_stage(Stage *stage, const Cluster *original, GError **error)
{
    const RecordedRole role = stage->scenario->role;
    stage->scratch = scratch_new(NULL, error);
    const ClusterCopy extent =
        role == ROLE_BACKUP || stage->scenario->begins_as_backup ? COPY_NOTHING : COPY_ALL;
    stage->recorded =
        stage->scratch ? cluster_copy(original, stage->scratch, "pg", extent, error) : NULL;
    if (!stage->recorded)
        return false;
    if (stage->scenario->has_volumes && !make_volumes(stage->recorded, error))
        return false;
    if (role == ROLE_PRIMARY)
        return cluster_configure(stage->recorded, "postgresql.conf", stage->scenario->settings,
                                 error) &&
               (!stage->scenario->has_idle_writers ||
                cluster_configure(stage->recorded, "postgresql.conf", IDLE_WRITERS, error)) &&
               (!stage->script || !stage->script->start ||
                (cluster_start(stage->recorded, NULL, UNRECORDED, error) &&
                 play_unrecorded(stage->recorded, stage->script, stage->strictness, error)));
    stage->primary = cluster_copy(original, stage->scratch, "primary", COPY_ALL, error);
    const char *followers =
        role == ROLE_BACKUP ? "synchronous_standby_names=" : "synchronous_standby_names=*";
    return stage->primary &&
           cluster_start(stage->primary, NULL, WORDS("fsync=off", "wal_keep_size=1GB", followers),
                         error) &&
           (!stage->scenario->begins_as_backup || take_backup(stage, NULL, error)) &&
           (role == ROLE_BACKUP || make_follower(stage, error));
}

static void start_recorded(const Stage *stage, Driver *driver)
{
    Cluster *cluster = stage->recorded;
    const RecordedRole role = stage->scenario->role;
    const char *host = driver->served->home;
    g_autofree char *received = g_build_filename(cluster->data, "received", NULL);
    if (stage->primary)
        driver_do(driver, "SELECT"); /* it is up */
    if (driver->error)
        return;
    if (role == ROLE_BACKUP)
        take_backup(stage, driver->recording, &driver->error);
    else if (role == ROLE_ARCHIVE)
        cluster_launch(cluster, driver->recording,
                       WORDS("pg_receivewal", "-D", received, "-h", host, "-p", "5432", "-U",
                             "postgres", "--synchronous", "--status-interval=1"),
                       &driver->error);
    else
        cluster_start(cluster, driver->recording, NULL, &driver->error);
    if (role == ROLE_STANDBY || role == ROLE_ARCHIVE)
        driver_await_served(
            driver, "SELECT count(*) > 0 FROM pg_stat_replication WHERE sync_state = 'sync' "
                    "AND flush_lsn >= pg_current_wal_flush_lsn()");
    driver_begin(driver, role == ROLE_BACKUP || role == ROLE_ARCHIVE ? STEP_MADE : STEP_COMMIT);
    if (stage->scenario->has_idle_writers)
        spend_wal_writers_flush(driver);
}

static Trace *record_stage(const Stage *stage, RecordingOptions options, GError **error)
{
    const Scenario *scenario = stage->scenario;
    options.directory = stage->recorded->data;
    g_autofree char *wal = g_build_filename(stage->recorded->home, "wal", NULL);
    g_autofree char *space = g_build_filename(stage->recorded->home, "space", NULL);
    char *volumes[] = {wal, space, NULL};
    options.other_directories = scenario->has_volumes ? volumes : NULL;
    options.workload = scenario->name;
    options.discard = options.starts_workload = true;
    options.holds_requests = false; /* a race by chance would be new against any baseline */
    Driver driver = {.recorded = stage->recorded,
                     .served = stage->primary ?: stage->recorded,
                     .recording = recording_start(&options, error),
                     .faults = options.faults,
                     .expects_errors = faults_have_failures(options.faults),
                     .observer = {.reads_template = stage->strictness == MAY_FAIL &&
                                                    strstr(stage->script->text, "template1"),
                                  .is_promoted = scenario->role != ROLE_STANDBY}};
    if (!driver.recording)
        return NULL;
    start_recorded(stage, &driver);
    if (stage->script)
        script_play(stage->script, stage->strictness, &driver);
    else
        scenario->drive(&driver);
    driver_clear(&driver);
    cluster_stop(stage->recorded);
    g_autoptr(Trace) trace = NULL;
    if (recording_finish(driver.recording, &trace, driver.error ? NULL : &driver.error) &&
        !driver.error && scenario->shortfall) {
        const Tally tally = tally_trace(trace);
        if (scenario->shortfall(&tally))
            error_set(&driver.error, 0, "it did not reach its situation: %s",
                      scenario->shortfall(&tally));
    }
    if (!driver.error)
        return g_steal_pointer(&trace);
    g_propagate_error(error, driver.error);
    return NULL;
}

Trace *scenario_record(const Scenario *scenario, const Cluster *cluster, const Script *script,
                       RecordingOptions options, GError **error)
{
    g_autoptr(Script) own = scenario->sql ? script_new(scenario->name, scenario->sql) : NULL;
    g_auto(Stage) stage = {.scenario = scenario,
                           .script = scenario->group ? own : script,
                           .strictness = scenario->group ? MUST_SUCCEED : MAY_FAIL};
    Trace *trace = set_stage(&stage, cluster, error) ? record_stage(&stage, options, error) : NULL;
    if (!trace)
        g_prefix_error(error, "scenario %s: ", scenario->name);
    return trace;
}
