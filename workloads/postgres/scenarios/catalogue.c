#include "util/embed.h"
#include "workloads/postgres/scenarios/drives.h"
#include "workloads/postgres/scenarios/scenario.h"

#define SQL_FILE(name) EMBED_TEXT(name##_sql, "workloads/postgres/scenarios/sql/" #name ".sql")

SQL_FILE(builds);
SQL_FILE(copied_database);
SQL_FILE(eviction);
SQL_FILE(logged_database);
SQL_FILE(minimal);
SQL_FILE(relation_maps);
SQL_FILE(restart);
SQL_FILE(settings);
SQL_FILE(slots);
SQL_FILE(tablespace);
SQL_FILE(torn_pages);
SQL_FILE(truncation);
SQL_FILE(two_phase);
SQL_FILE(unlogged);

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

static const char *unless_preallocated(const Tally *tally)
{
    return tally->preallocated ? NULL : "the checkpointer made no segment ahead";
}

static const char *unless_overwritten(const Tally *tally)
{
    return tally->pages_overwritten ? NULL : "no page of a table was overwritten";
}

#define ARCHIVING "archive_mode=on", "archive_command=true"
/* For queries that are to read an index. Single-user mode ignores ALTER DATABASE SET. */
#define INDEX_SCANS "enable_seqscan=off"

static const Scenario scenarios[] = {
    {.name = "remove",
     .group = "wal",
     .settings = WORDS("wal_recycle=off", ARCHIVING),
     .drive = drive_cleanups,
     .shortfall = unless_removed},
    {.name = "recycle",
     .group = "wal",
     .settings = WORDS(ARCHIVING),
     .drive = drive_cleanups,
     .shortfall = unless_recycled},
    /* No archiving: on ext4 any other fsync closes the window. */
    {.name = "recycle-race",
     .group = "wal",
     .drive = drive_recycle_races,
     .shortfall = unless_recycled},
    {.name = "preallocate",
     .group = "wal",
     .drive = drive_preallocation,
     .shortfall = unless_preallocated},
    {.name = "preallocate-race",
     .group = "wal",
     .drive = drive_preallocation_race,
     .shortfall = unless_preallocated},
    {.name = "clients",
     .group = "wal",
     .settings = WORDS("commit_delay=1000", "commit_siblings=1"),
     .drive = drive_clients},
    {.name = "restart",
     .group = "wal",
     .settings = WORDS("wal_buffers=32kB"),
     .has_idle_writers = true,
     .sql = restart_sql},
    {.name = "linked-wal",
     .group = "wal",
     .has_volumes = true,
     .settings = WORDS("wal_buffers=32kB"),
     .has_idle_writers = true,
     .sql = restart_sql},

    {.name = "torn-pages",
     .group = "relations",
     .sql = torn_pages_sql,
     .shortfall = unless_overwritten},
    {.name = "eviction",
     .group = "relations",
     .settings = WORDS("shared_buffers=256kB", "wal_buffers=1MB"),
     .has_idle_writers = true,
     .sql = eviction_sql,
     .shortfall = unless_overwritten},
    {.name = "builds", .group = "relations", .settings = WORDS(INDEX_SCANS), .sql = builds_sql},
    {.name = "minimal",
     .group = "relations",
     .settings = WORDS("wal_level=minimal", "max_wal_senders=0", "wal_skip_threshold=0"),
     .sql = minimal_sql},
    {.name = "truncation",
     .group = "relations",
     .settings = WORDS(INDEX_SCANS),
     .has_idle_writers = true,
     .sql = truncation_sql},
    {.name = "unlogged", .group = "relations", .settings = WORDS(INDEX_SCANS), .sql = unlogged_sql},
    {.name = "tablespace", .group = "relations", .has_volumes = true, .sql = tablespace_sql},

    {.name = "statuses",
     .group = "cluster",
     .settings = WORDS("track_commit_timestamp=on"),
     .drive = drive_statuses},
    {.name = "two-phase",
     .group = "cluster",
     .settings = WORDS("max_prepared_transactions=4"),
     .has_idle_writers = true,
     .sql = two_phase_sql},
    {.name = "copied-database", .group = "cluster", .sql = copied_database_sql},
    {.name = "logged-database", .group = "cluster", .sql = logged_database_sql},
    {.name = "relation-maps",
     .group = "cluster",
     .has_idle_writers = true,
     .sql = relation_maps_sql},
    {.name = "settings", .group = "cluster", .has_idle_writers = true, .sql = settings_sql},

    {.name = "slots",
     .group = "replication",
     .settings = WORDS("wal_level=logical"),
     .has_idle_writers = true,
     .sql = slots_sql},
    {.name = "standby",
     .group = "replication",
     .role = ROLE_STANDBY,
     .begins_as_backup = true,
     .drive = drive_standby},
    {.name = "standby-race",
     .group = "replication",
     .role = ROLE_STANDBY,
     .drive = drive_standby_race,
     .shortfall = unless_preallocated},
    {.name = "promotion", .group = "replication", .role = ROLE_STANDBY, .drive = drive_promotion},
    {.name = "basebackup", .group = "replication", .role = ROLE_BACKUP, .drive = drive_nothing},
    {.name = "receivewal", .group = "replication", .role = ROLE_ARCHIVE, .drive = drive_receivewal},

    {.name = "script", .settings = WORDS("max_prepared_transactions=10")},
};

bool scenarios_choose(GPtrArray *chosen, const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    bool exists = false;
    for (const Scenario *each = scenarios; each < scenarios + G_N_ELEMENTS(scenarios); each++) {
        const bool is_named = strcmp(name, each->name) == 0 ||
                              (each->group && g_strv_contains(WORDS(each->group, "all"), name));
        if (is_named && !g_ptr_array_find(chosen, each, NULL))
            g_ptr_array_add(chosen, (void *)each);
        exists |= is_named;
        if (each->group && (each == scenarios || g_strcmp0(each->group, each[-1].group) != 0))
            g_string_append_printf(known, "\n  %s:", each->group);
        if (each->group)
            g_string_append_printf(known, " %s", each->name);
    }
    return exists || fail(error, "there is no scenario '%s'; the groups and their scenarios are:%s",
                          name, known->str);
}
