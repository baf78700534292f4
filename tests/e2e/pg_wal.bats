#!/usr/bin/env bats
# The main job: a mount over a real pg_wal.
load common
load postgres

# Both print "pid op path new_path" for the unlinks, renames and syncs, in each process's order.
seen_by_strace() {
    for log in pg/strace.*; do
        grep -E 'pg_wal.* = 0$' "$log" | grep -v '^+++' |
            sed -E 's/\) += 0$//; s/^(unlink|rename)at2?/\1/; s/AT_FDCWD[^,]*, //g; s/, 0$//; s/\(([0-9]+<)?/ /
                s/[",>]//g; s|[^ ]*pg_wal/||g; s|[^ ]*pg_wal|.|'"; s/^/${log##*.} /"
    done | sort -s -k1,1n
}

seen_by_powercut() {
    powercut trace wal.trace --format json |
        jq -r '.[] | select(.op | test("unlink|rename|sync")) | [.pid, .op, .path, .new_path // empty] | join(" ")' |
        sort -s -k1,1n
}

stock_server_is_safe() {
    make_cluster "wal_recycle = $1"
    start_mount pg/data/pg_wal -o wal.trace
    start_server strace -ff -y -o pg/strace --seccomp-bpf -e trace=/^unlink,/^rename,fsync,fdatasync
    drive_server
    stop_servers
    stop_mount INT
    diff <(seen_by_strace) <(seen_by_powercut)
    powercut check wal.trace --check-wal --model process,posix,strict --states 5000
    start_server
    same "$(server_sql 'SELECT count(*) FROM t')" 1200
}

segments_that_went_by() {
    sql "SELECT count(*) > 2 FROM operations WHERE campaign = 1 AND op = '$1' AND path GLOB '0*[0-9A-F]'"
}

@test "stock PostgreSQL with recycling: the trace agrees with strace, nothing fails, all rows are there" {
    stock_server_is_safe on
    same "$(segments_that_went_by rename)" 1
}

# bats test_tags=slow
@test "stock PostgreSQL without recycling: likewise" {
    stock_server_is_safe off
    same "$(segments_that_went_by unlink) $(segments_that_went_by rename)" "1 0"
}

@test "without its fsyncs it loses WAL, which shrinks to one rename and reproduces from the results" {
    make_cluster
    start_mount pg/data/pg_wal -o wal.trace
    start_server env LD_PRELOAD="$WORK/pg/no_fsync.so" ASAN_OPTIONS=verify_asan_link_order=0
    drive_server
    stop_servers
    stop_mount TERM
    run -1 powercut check wal.trace --check-wal
    id=$(sql "SELECT id FROM findings WHERE kind = 'lost-wal'")
    same "$(sql "SELECT op FROM lost WHERE outcome = $id")" rename
    rm wal.trace
    run -1 powercut repro "$id"
    says "fails again: lost-wal"
    powercut repro "$id" --into crashed
    [[ -f crashed/$(sql "SELECT path FROM lost WHERE outcome = $id") ]]
    [[ ! -e crashed/$(sql "SELECT new_path FROM lost WHERE outcome = $id") ]]
}

# Two seconds of pgbench. A checkpoint must come to install a segment in them, which is chance.
race_is_found() {
    local status=0
    start_mount pg/data/pg_wal -o wal.trace
    start_server
    as_owner "$BINDIR/pgbench" -n -T 2 -c 4 -h "$WORK/pg" -U postgres
    stop_servers
    stop_mount INT
    powercut check wal.trace --check-wal || status=$?
    ((status == 1))
}

# bats test_tags=slow
@test "under plain pgbench, a backend is seen to use a segment whose name is not yet durable" {
    make_cluster "archive_mode = off" "min_wal_size = 2MB" "max_wal_size = 4MB"
    start_server
    as_owner "$BINDIR/pgbench" -q -i -s 2 -h "$WORK/pg" -U postgres
    stop_servers
    for _ in {1..10}; do race_is_found && break; done
    same "$(sql 'SELECT DISTINCT op FROM findings JOIN lost ON outcome = id')" rename
}
