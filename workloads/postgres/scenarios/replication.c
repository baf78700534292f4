/* The scenarios in which the client commits on a primary, and the recorded directory follows it. */
#include "workloads/postgres/scenarios/drives.h"

static void await_replay(Driver *driver)
{
    g_autofree char *replayed = driver_ask(
        driver,
        "SELECT format('SELECT pg_last_wal_replay_lsn() >= %L', pg_current_wal_flush_lsn())");
    driver_await(driver, replayed);
}

static void update_accounts(Driver *driver)
{
    driver_do(driver, "UPDATE powercut.accounts SET balance = balance + id WHERE id % 41 = 0");
    driver_acknowledge(driver, driver->is_async ? STEP_ASYNC : STEP_COMMIT);
}

void drive_standby(Driver *driver)
{
    for (int round = 0; round < 2; round++) {
        update_accounts(driver);
        fill_segments(driver, 2);
        driver_do(driver, "CHECKPOINT");
        driver_insert(driver); /* so the restartpoint writes pages that are newer than it */
        await_replay(driver);
        driver_checkpoint(driver);
    }
    fill_segments(driver, 1);
}

void drive_standby_race(Driver *driver)
{
    fill_most_of_segment(driver);
    driver_do(driver, "CHECKPOINT");
    await_replay(driver);
    commit_behind_rename(driver);
}

void drive_promotion(Driver *driver)
{
    update_accounts(driver);
    driver_insert(driver);
    driver_await(driver, "SELECT pg_promote()");
    driver_disconnect(driver);
    cluster_kill(driver->served);
    driver->served = driver->recorded;
    driver->observer.is_promoted = true;
    driver_acknowledge(driver, STEP_COMMIT);
    driver_insert(driver);
    driver_checkpoint(driver);
    fill_segments(driver, 1);
}

void drive_receivewal(Driver *driver)
{
    update_accounts(driver);
    fill_segments(driver, 2);
    driver_insert(driver);
}

void drive_nothing(Driver *driver)
{
}
