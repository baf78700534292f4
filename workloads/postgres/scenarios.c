#include "workloads/postgres/scenarios.h"

#include "util/array.h"
#include "util/embed.h"

EMBED_TEXT(setup_sql, "workloads/postgres/setup.sql");

enum { ROUNDS = 2, SEGMENTS_PER_ROUND = 3, MAX_SEGMENTS = 1000 };

#define SEGMENTS "pg_ls_dir('pg_wal') AS name WHERE name ~ '^[0-9A-F]{24}$'"
#define CURRENT_SEGMENT "pg_walfile_name(pg_current_wal_insert_lsn())"

static void switch_segment(Driver *driver)
{
    g_free(driver_ask(driver, "SELECT pg_switch_wal()"));
}

static void checkpoint(Driver *driver)
{
    driver_begin_checkpoint(driver);
    driver_end_checkpoint(driver);
}

static void fill_segments(Driver *driver, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        switch_segment(driver);
        driver_insert(driver);
    }
}

static void drive_cleanups(Driver *driver)
{
    for (int round = 0; round < ROUNDS; round++) {
        fill_segments(driver, SEGMENTS_PER_ROUND);
        driver_await(driver, "SELECT count(*) = 0 FROM pg_ls_dir('pg_wal/archive_status') AS name "
                             "WHERE name LIKE '%.ready'");
        checkpoint(driver);
    }
    fill_segments(driver, 2);
}

/* Then the first name that recycling hands out is the very next one needed. Returns the current. */
static char *reach_last_segment(Driver *driver)
{
    fill_segments(driver, 2);
    for (int i = 0;
         i < MAX_SEGMENTS &&
         driver_ask_whether(driver, "SELECT max(name) > " CURRENT_SEGMENT " FROM " SEGMENTS);
         i++)
        fill_segments(driver, 1);
    return driver_ask(driver, "SELECT " CURRENT_SEGMENT);
}

static void race_with_rename(Driver *driver)
{
    g_autofree char *current = reach_last_segment(driver);
    g_autofree char *has_next = g_strdup_printf("SELECT max(name) > '%s' FROM " SEGMENTS, current);
    driver_stall(driver, "rename:pg_wal/0*:2s");
    driver_begin_checkpoint(driver);
    while (driver_is_checkpointing(driver) && !driver_ask_whether(driver, has_next))
        g_usleep(G_TIME_SPAN_MILLISECOND);
    /* A build may make the commit wait, so it is enough that it is sent now. */
    if (!driver_is_checkpointing(driver) && !driver->error && !driver->expects_errors)
        error_set(
            &driver->error, 0,
            "it did not reach its situation: no commit overlapped a checkpoint that recycled");
    fill_segments(driver, 1);
    driver_insert(driver);
    driver_release(driver, 1);
    driver_end_checkpoint(driver);
}

/* The client finds the next segment missing and starts to create it. Meanwhile the checkpointer
 * gives that name to an old file, and is held before it can sync that. */
static void race_with_create(Driver *driver)
{
    g_free(reach_last_segment(driver));
    g_autofree char *next =
        driver_ask(driver, "SELECT pg_walfile_name(pg_current_wal_insert_lsn() + setting::numeric) "
                           "FROM pg_settings WHERE name = 'wal_segment_size'");
    driver_stall(driver, "fsync:global/pg_control:150ms");
    driver_stall(driver, "create:pg_wal/xlogtemp*:300ms");
    driver_stall(driver, "rename:pg_wal/%s*:600ms", next);
    driver_begin_checkpoint(driver);
    while (driver_is_checkpointing(driver) &&
           !injector_held_count(recorder_injector(recording_recorder(driver->recording))))
        g_usleep(G_TIME_SPAN_MILLISECOND);
    fill_segments(driver, 1);
    driver_release(driver, 3);
    driver_end_checkpoint(driver);
}

static void drive_races(Driver *driver)
{
    race_with_rename(driver);
    race_with_create(driver);
}

/* Each round has its own half of the table, so that no later page image mends an earlier page. */
static void drive_updates(Driver *driver)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (int slice = 0; slice < 3; slice++) {
            g_autofree char *sql = g_strdup_printf("UPDATE powercut.accounts SET balance = balance "
                                                   "+ id WHERE id %% 11 = %d AND id / 151 = %d",
                                                   slice, round);
            driver_commit(driver, sql);
        }
        checkpoint(driver);
    }
    driver_insert(driver);
}

static void drive_script(Driver *driver)
{
    const Script *script = driver->script;
    for (guint i = script->setup_count; i < script->statements->len && !driver->error; i++) {
        driver_commit(driver, g_array_index(script->statements, Statement, i).sql);
        if (driver->error)
            script_blame(script, i, &driver->error);
    }
}

static const char *unless_removed(const Tally *tally)
{
    return tally->removed >= 2 ? NULL : "no checkpoint removed several segments";
}

static const char *unless_recycled(const Tally *tally)
{
    if (!tally->recycled)
        return "nothing was recycled";
    return tally->commits_into_recycled ? NULL : "no commit went into a recycled segment";
}

static const char *unless_overwritten(const Tally *tally)
{
    return tally->pages_overwritten ? NULL : "no page of a table was overwritten";
}

#define SETTINGS(...)                                                                              \
    (const char *const[])                                                                          \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }
#define ARCHIVING "archive_mode=on", "archive_command=true"

const Scenario scenarios[] = {
    {"remove", SETTINGS("wal_recycle=off", ARCHIVING), drive_cleanups, unless_removed},
    {"recycle", SETTINGS(ARCHIVING), drive_cleanups, unless_recycled},
    /* No archiving: on ext4 any other fsync closes the window. */
    {"recycle-race", NULL, drive_races, unless_recycled},
    {"torn-pages", NULL, drive_updates, unless_overwritten},
    {"script", NULL, drive_script, NULL},
    {0},
};

const Scenario *scenario_named(const char *name, GError **error)
{
    for (const Scenario *scenario = scenarios; scenario->name; scenario++)
        if (strcmp(name, scenario->name) == 0)
            return scenario;
    error_set(error, 0,
              "there is no scenario '%s'; the scenarios are remove, recycle, recycle-race, "
              "torn-pages and, with --script, script",
              name);
    return NULL;
}

bool scenarios_prepare(Cluster *cluster, const Script *script, GError **error)
{
    g_autoptr(PGconn) connection =
        cluster_start(cluster, NULL, SETTINGS("fsync=off", "wal_recycle=off"), error)
            ? cluster_connect(cluster, error)
            : NULL;
    if (!connection || !sql_run(connection, setup_sql, NULL, error))
        return false;
    if (!sql_run(connection, "CREATE EXTENSION amcheck SCHEMA powercut", NULL, NULL))
        note(
            "%s has no amcheck, so its indexes go unchecked: run `make install` in contrib/amcheck",
            cluster->bindir);
    for (guint i = 0; script && i < script->setup_count; i++)
        if (!sql_run(connection, g_array_index(script->statements, Statement, i).sql, NULL, error))
            return script_blame(script, i, error);
    /* This makes the tables' other forks, and sets the hint bits that would clutter the trace. */
    const bool ok =
        sql_run(connection, "INSERT INTO powercut.commits VALUES (0, '')", NULL, error) &&
        sql_run(connection, "VACUUM (FREEZE, ANALYZE)", NULL, error);
    cluster_stop(cluster);
    return ok;
}

Trace *scenario_record(const Scenario *scenario, Cluster *cluster, const Script *script,
                       RecordingOptions options, GError **error)
{
    options.directory = cluster->data;
    options.workload = scenario->name;
    options.discard = options.sees_sync = true;
    Driver driver = {cluster,        recording_start(&options, error), script,
                     options.faults, faults_have_failures(options.faults),     .acks = -1};
    if (!driver.recording)
        return NULL;
    if (cluster_start(cluster, driver.recording, scenario->settings, &driver.error)) {
        driver_connect(&driver);
        scenario->drive(&driver);
    }
    driver_disconnect(&driver);
    cluster_stop(cluster);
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
    g_propagate_prefixed_error(error, driver.error, "scenario %s: ", scenario->name);
    return NULL;
}
