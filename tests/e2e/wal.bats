#!/usr/bin/env bats
# The WAL simulator.
load common
load postgres

failing() {
    jq -r '[.[] | select(.verdict == "fail") | .policy + ":" + .model] | join(" ")'
}

# Under posix, strict and ext4.
expected_failures() {
    echo remove-status-first:{posix,strict} recycle-{per-file,no-sync,unguarded}:{posix,strict,ext4} \
        recycle-frontier:strict recycle-marker-only:{posix,strict,ext4}
}

# bats test_tags=slow
@test "each policy fails under the expected models and no others, however few the random schedules" {
    for seed in ${SEEDS:-3}; do
        run -1 --separate-stderr powercut wal --seed "$seed" --schedules "${SCHEDULES:-2}" --states 100 \
            --model posix,strict,ext4 --format json
        same "$seed $(failing <<<"$output")" "$seed $(expected_failures)"
    done
}

@test "the v2 hole takes two preemptions, and v3 closes it" {
    local log=(--segments 2 --old-segments 1 --writers 1 --policy 'recycle-frontier,recycle-marker')
    run -0 powercut wal --preemptions 1 "${log[@]}" --model strict
    says "up to 1 preemption: 1 writer, 2 segments, checkpoints of 1."
    run -1 --separate-stderr powercut wal --preemptions 2 "${log[@]}" --model ext4,strict --format json
    same "$(failing <<<"$output")" recycle-frontier:strict
    same "$(sql 'SELECT min(exhaustive), count(DISTINCT workload) FROM campaigns')" 1,2
    (($(sql 'SELECT count(DISTINCT trace) FROM operations') <= 5))
    id=$(sql 'SELECT id FROM findings')
    run -0 powercut show "$id"
    says "wal with up to 2 preemptions"
    says "not by process, ext4, xfs, btrfs, posix"
    run -1 powercut repro "$id"
    powercut report -o page.html
}

@test "--preemptions decides each filesystem on its own once posix has failed" {
    run -1 --separate-stderr powercut wal --preemptions 1 --segments 1 --policy recycle-no-sync,remove-status-first \
        --model process,ext4,xfs,btrfs --format json
    same "$(failing <<<"$output")" "$(echo recycle-no-sync:{ext4,btrfs} remove-status-first:btrfs)"
}

@test "--preemptions refuses what would leave states out, or not end" {
    for other in '--schedules 5' '--states 5' '--losses 1' '--cuts 1-5' '--time 1s' '--shard 1/2' --resume '--depth 2'; do
        read -ra words <<<"$other"
        run -2 powercut wal --preemptions 1 "${words[@]}"
        says "takes no ${words[0]}"
    done
    for count in 4 -1 x ''; do
        run -2 powercut wal --preemptions "$count"
        says --preemptions
    done
    run -2 powercut wal --preemptions 2 --segments 9
    says "the limit is 20"
    run -2 powercut wal --preemptions 2 --segment-size 1MB
    says "the limit for --segment-size"
    [[ ! -e powercut.db ]]
}

@test "a schedule in memory has the trace that it has on a mount" {
    schedules 22
}

# bats test_tags=slow
@test "the demo explains the v2 hole actor by actor" {
    run -0 powercut demo
    says "recycle-owned-frontier"
    says "btrfs"
    says "fails (lost-wal) under strict"
    [[ $output =~ Story\ +writer.*create\ xlogtemp.*checkpointer\ +\#[0-9]+\ rename[^\;]*\(LOST\).*writer.*fdatasync ]]
    says "not by process, ext4, xfs, btrfs, posix"
    id=$(awk '$1 == "Repro" { print $4 }' <<<"$output")
    run -1 powercut repro "$id"
}

@test "a seed replays exactly" {
    for _ in 1 2; do powercut wal --policy recycle-marker --model posix --schedules 5 --states 200; done
    of() { sql "SELECT process, op, path, new_path FROM operations WHERE campaign = $1 ORDER BY trace, seq" | cksum; }
    same "$(of 1)" "$(of 2)"
    same "$(sql 'SELECT DISTINCT count(*) FROM outcomes GROUP BY digest')" 2
}

@test "it runs on real 16 MiB segments" {
    run -1 powercut wal --policy Recycle-No-Sync --model ext4 --segment-size 16MB --schedules 2 --states 100
    says lost-wal
}

@test "a checkpoint that creates a segment ahead opens the race even with recycling off" {
    run -1 powercut wal --policy remove-per-file --model posix --preallocate
    says "lost rename xlogtemp.0"
}

# The distinct runs of name operations and syncs of one process that begin with $2, from campaign $1.
sequences() {
    sql "SELECT trace || '-' || pid, op, path, coalesce(new_path, '') FROM operations
        WHERE campaign = $1 AND op NOT IN ('write', 'ack', 'fdatasync') ORDER BY trace, pid, seq" |
        sed -E 's/[0-9A-F]{24}/SEG/g; s/xlogtemp\.[0-9]+/TMP/; s|archive_status/||g' |
        awk -F, '{ printf "%s%s %s%s;", $1 == pid ? "" : "\n", $2, $3, $4 ? " " $4 : ""; pid = $1 }' |
        sed -E 's/create TMP/\n&/g; s/(rename TMP SEG;fsync SEG;fsync .;|create SEG.ready;|unlink SEG.done;|fsync archive_status;)/&\n/g; s/create SEG.ready/\n&/g' |
        grep . | sort -u
}

@test "the stock policies make the system calls that PostgreSQL 15 makes, in its order" {
    make_cluster
    [[ $BINDIR == */15/* ]] || need "PostgreSQL 15" false
    start_mount pg/data/pg_wal -o wal.trace --no-holds # which would let one process cut short the work of another
    start_server
    drive_server
    server_sql 'DROP TABLE t' && server_sql 'ALTER SYSTEM SET wal_recycle = off' && server_sql 'SELECT pg_reload_conf()'
    drive_server
    stop_servers
    stop_mount TERM
    powercut check wal.trace --check-wal --states 1
    run powercut wal --policy recycle-per-file,remove-per-file --model process --states 40
    expected="create SEG.ready;
create TMP;fsync TMP;fsync TMP;rename TMP SEG;fsync SEG;fsync .;
fsync SEG.ready;rename SEG.ready SEG.done;fsync SEG.done;fsync archive_status;
fsync SEG;rename SEG SEG;fsync SEG;fsync .;unlink SEG.done;
unlink SEG;fsync .;unlink SEG.done;"
    same "$(sequences 1)" "$(sort <<<"$expected")"
    same "$({ sequences 2 && sequences 3; } | sort -u)" "$(sequences 1)"
}

@test "bench gives a row for each count and policy, in order, and leaves nothing behind" {
    echo mine >d/keep
    run -0 --separate-stderr powercut bench d --policy recycle-marker,remove-batched --files 3,1 --segment-size 64k --format json
    same "$(jq -c 'map([.files, .policy, .median_ms > 0])' <<<"$output")" \
        '[[3,"recycle-marker",true],[3,"remove-batched",true],[1,"recycle-marker",true],[1,"remove-batched",true]]'
    same "$(ls -A d)" keep
    run -0 powercut bench /dev/shm --files 1 --segment-size 64k
    says "tmpfs, which here is in memory"
    run -2 powercut bench d --files 100000 --segment-size 1GB
    says "more than is free"
}
