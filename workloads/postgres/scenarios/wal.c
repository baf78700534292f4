/* The scenarios that are about the files in pg_wal. */
#include "workloads/postgres/scenarios/drives.h"

enum { ROUNDS = 2, SEGMENTS_PER_ROUND = 3, MAX_SEGMENTS = 1000 };

#define SEGMENTS "pg_ls_dir('pg_wal') AS name WHERE name ~ '^[0-9A-F]{24}$'"
#define CURRENT_SEGMENT "pg_walfile_name(pg_current_wal_insert_lsn())"

void fill_segments(Driver *driver, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        driver_do(driver, "SELECT pg_switch_wal()");
        driver_insert(driver);
    }
}

void drive_cleanups(Driver *driver)
{
    for (int round = 0; round < ROUNDS; round++) {
        fill_segments(driver, SEGMENTS_PER_ROUND);
        driver_await(driver, "SELECT count(*) = 0 FROM pg_ls_dir('pg_wal/archive_status') AS name "
                             "WHERE name LIKE '%.ready'");
        driver_checkpoint(driver);
    }
    fill_segments(driver, 2);
}

/* Then the first name that recycling hands out is the very next one needed. */
static void reach_last_segment(Driver *driver)
{
    fill_segments(driver, 2);
    for (int i = 0;
         i < MAX_SEGMENTS &&
         driver_ask_whether(driver, "SELECT max(name) > " CURRENT_SEGMENT " FROM " SEGMENTS);
         i++)
        fill_segments(driver, 1);
}

/* A build may make the commit wait, so it is enough that it is sent in time. */
bool commit_behind_rename(Driver *driver)
{
    driver_stall(driver, "rename:pg_wal/0*:5s");
    driver_begin_checkpoint(driver);
    while (driver_is_checkpointing(driver) && !driver_holds_any(driver))
        g_usleep(G_TIME_SPAN_MILLISECOND);
    const bool overlaps = driver_is_checkpointing(driver);
    fill_segments(driver, 1);
    driver_insert(driver);
    driver_release(driver, 1);
    driver_end_checkpoint(driver);
    return overlaps;
}

static void race_with_rename(Driver *driver)
{
    reach_last_segment(driver);
    if (!commit_behind_rename(driver) && !driver->error && !driver->expects_errors)
        error_set(
            &driver->error, 0,
            "it did not reach its situation: no commit overlapped a checkpoint that recycled");
}

/* The client finds the next segment missing and starts to create it. Meanwhile the checkpointer
 * gives that name to an old file, and is held before it can sync that. */
static void race_with_create(Driver *driver)
{
    reach_last_segment(driver);
    g_autofree char *next =
        driver_ask(driver, "SELECT pg_walfile_name(pg_current_wal_insert_lsn() + setting::numeric) "
                           "FROM pg_settings WHERE name = 'wal_segment_size'");
    driver_stall(driver, "fsync:global/pg_control:150ms");
    driver_stall(driver, "create:pg_wal/xlogtemp*:300ms");
    driver_stall(driver, "rename:pg_wal/%s*:600ms", next);
    driver_begin_checkpoint(driver);
    while (driver_is_checkpointing(driver) && !driver_holds_any(driver))
        g_usleep(G_TIME_SPAN_MILLISECOND);
    fill_segments(driver, 1);
    driver_release(driver, 3);
    driver_end_checkpoint(driver);
}

void drive_recycle_races(Driver *driver)
{
    race_with_rename(driver);
    race_with_create(driver);
}

/* A checkpoint makes the next segment once three quarters of the current one are used. A new
 * cluster has no old segment that could be recycled in its place. */
void fill_most_of_segment(Driver *driver)
{
    driver_do(driver,
              "SELECT pg_logical_emit_message(true, '', repeat('x', (setting::int * 0.8)::int - "
              "file_offset)) FROM pg_settings, pg_walfile_name_offset(pg_current_wal_insert_lsn()) "
              "WHERE name = 'wal_segment_size'");
    driver_insert(driver);
}

void drive_preallocation(Driver *driver)
{
    fill_most_of_segment(driver);
    driver_checkpoint(driver);
    fill_segments(driver, 1);
    driver_insert(driver);
}

void drive_preallocation_race(Driver *driver)
{
    fill_most_of_segment(driver);
    commit_behind_rename(driver);
}

void drive_clients(Driver *driver)
{
    enum { CLIENTS = 4, COMMITS = 4 };
    driver_insert_together(driver, CLIENTS, COMMITS);
    driver_begin_checkpoint(driver);
    driver_insert_together(driver, CLIENTS, COMMITS);
    driver_end_checkpoint(driver);
    fill_segments(driver, 1);
    driver_insert_together(driver, CLIENTS, COMMITS);
}

/* Nothing reads these rows, so only pg_xact and pg_multixact know their fate. pg_commit_ts gets
 * its first file, where those two would take very many transactions to need a new one. */
void drive_statuses(Driver *driver)
{
    g_autofree char *has_time = driver_ask(
        driver,
        "SELECT format('SELECT pg_xact_commit_timestamp(%L) IS NOT NULL', pg_current_xact_id())");
    for (int round = 0; round < ROUNDS; round++) {
        driver_insert(driver);
        g_autofree char *multixact = g_strdup_printf(
            "BEGIN; SELECT FROM powercut.commits WHERE id = %1$u FOR KEY SHARE; SAVEPOINT s; "
            "UPDATE powercut.commits SET filler = '' WHERE id = %1$u; COMMIT",
            driver->rows);
        driver_do(driver, multixact);
        driver_do(driver, "BEGIN; INSERT INTO powercut.commits VALUES (-1, ''); ROLLBACK");
        driver_insert(driver);
        driver_checkpoint(driver);
        if (round == 0 &&
            driver_ask_whether(driver, "SELECT current_setting('track_commit_timestamp')::bool"))
            driver_promise(driver, has_time);
    }
    driver_insert(driver);
}
