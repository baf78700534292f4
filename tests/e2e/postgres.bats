#!/usr/bin/env bats
# `powercut postgres` on the installed server.
load common
load postgres

findings() {
    sql 'SELECT DISTINCT workload, model, kind FROM findings JOIN campaigns ON campaigns.id = campaign ORDER BY 1, 2, 3'
}

# bats test_tags=slow
@test "stock PostgreSQL loses a commit in recycle-race; it shrinks to the rename, and real ext4 confirms it" {
    need PostgreSQL find_postgres
    run -1 powercut postgres --model ext4 --scenario recycle-race --states 40
    id=$(sql "SELECT id FROM findings WHERE kind = 'lost-commit'")
    same "$(sql "SELECT op, path GLOB 'pg_wal/0*' FROM lost WHERE outcome = $id")" rename,1
    run -0 powercut show "$id"
    says "checkpointer"
    says "was acknowledged"
    says "a normal start of the server"
    run -1 powercut repro "$id"
    says "a normal start of the server fails too"
    need_root
    run -1 powercut repro "$id" --model kernel-ext4
    says confirmed
}

# bats test_tags=slow
@test "cleanups and updates pass, whatever the environment says of other servers" {
    need PostgreSQL find_postgres
    PGHOSTADDR=127.0.0.1 PGPORT=1 powercut postgres --bindir "$BINDIR" --scenario remove,recycle,torn-pages --model posix,ext4 --states 16
    same "$(sql 'SELECT DISTINCT policy, states FROM campaigns')" "$BINDIR,16"
    powercut postgres --scenario remove --cuts 600-640 --losses 0 --db reused.db
    same "$(sql 'SELECT checker_runs < states FROM campaigns' --db reused.db)" 1
}

# bats test_tags=slow
@test "full_page_writes=off fails in torn-pages, with the same verdicts when each is checked afresh" {
    need PostgreSQL find_postgres
    run -1 powercut postgres --scenario torn-pages --set full_page_writes=off --states 110
    [[ $(findings) =~ corrupt|no-recovery ]]
    for outcome in $(sql "SELECT id || ':' || (verdict = 'fail') FROM outcomes WHERE id % 15 = 0"); do
        run "-${outcome#*:}" powercut repro "${outcome%:*}"
    done
}

# bats test_tags=slow
@test "fsync=off fails, in every way" {
    need PostgreSQL find_postgres
    run -1 powercut postgres --scenario torn-pages --set 'fsync = off' --states 30
    run -0 findings
    says lost-commit
    says no-recovery
    says corrupt
}

# bats test_tags=slow
@test "a retried fsync loses data with data_sync_retry=on, and not with it off" {
    need PostgreSQL find_postgres
    table='base/*/16???'
    run -1 powercut postgres --scenario torn-pages --fail "fsync:$table:1" --set data_sync_retry=on --states 110
    run -0 powercut show "$(sql 'SELECT min(id) FROM findings')"
    says "failed-sync"
    powercut postgres --scenario torn-pages --fail "fsync:$table:1" --set data_sync_retry=off --states 40
}

# bats test_tags=slow
@test "a scenario that does not reach its situation, or a bad setting, is an error" {
    need PostgreSQL find_postgres
    run -2 powercut postgres --scenario recycle --set wal_recycle=off
    says "nothing was recycled"
    run -2 powercut postgres --scenario recycle-race --set wal_recycle=off
    says "did not reach its situation"
    run -2 powercut postgres --set no_such_setting=1
    says no_such_setting
    run -2 powercut postgres --bindir d
    says "does not hold the programs"
    printf '#!/bin/sh\necho "postgres (PostgreSQL) 13.4"' | install /dev/stdin d/postgres
    cp d/postgres d/initdb
    run -2 powercut postgres --bindir d
    says "is PostgreSQL 13.4, and powercut needs 14 or later"
    run -2 powercut postgres --scenario wall
    says "wal: remove recycle"
}

# bats test_tags=slow
@test "with a rename stalled, stock PostgreSQL shows lost-wal" {
    make_cluster "archive_mode = off"
    as_owner "$BINDIR/pg_resetwal" -l 000000010000000000000020 pg/data
    start_mount pg/data/pg_wal -o wal.trace --stall 'rename:0*22:4s'
    start_server
    server_sql 'CREATE TABLE t (n int)'
    insert='SELECT pg_switch_wal(); INSERT INTO t VALUES (1)'
    server_sql "$insert"
    server_sql CHECKPOINT 3>&- &
    eventually test -e pg/data/pg_wal/000000010000000000000022
    server_sql "$insert"
    wait $!
    stop_servers
    stop_mount TERM
    run -1 powercut check wal.trace --check-wal
    says lost-wal
}

# bats test_tags=slow
@test "bench times real builds, in the same form" {
    need PostgreSQL find_postgres
    run -0 --separate-stderr powercut bench d --bindir "$BINDIR" --bindir "$BINDIR/" --files 2,1 --segment-size 1MB \
        --set wal_recycle=on --format json
    same "$(jq -c 'map([.files, .median_ms > 0])' <<<"$output")" '[[2,true],[2,true],[1,true],[1,true]]'
    same "$(ls -A d)" ""
}

@test "bench makes a journaled image of its own, and leaves nothing of it" {
    need PostgreSQL find_postgres
    need_root
    run -0 powercut bench d --image --bindir "$BINDIR" --files 1 --segment-size 1MB --runs 1 --warm-ups 0 --format json
    same "$(jq -r '.[].filesystem' <<<"$output")" ext4
    same "$(ls -A d)" ""
}
