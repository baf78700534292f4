#!/usr/bin/env bats
# The key-value load, on the embedded store and on PostgreSQL.
load common
load postgres

SMALL=(--segment-size 16kB --max-block-bytes 2000 --concurrency 4)

# usage: figure JQ-FILTER OPTION...
figure() {
    powercut kv "${@:2}" --format json | jq -c "$1"
}

# For the JSON in the last `run`'s output.
holds() {
    jq -e "$1" <<<"$output" >/dev/null || { printf 'not %s in:\n%s\n' "$1" "$output" && return 1; }
}

keep_acks() {
    export POWERCUT_ACKS=$WORK/acks
}

start_load() {
    timeout -k 10 60 "$BUILD/powercut" kv "$@" >load.out 2>load.err 3>&- &
    LOAD_PID=$!
}

stop_load() {
    kill -TERM "$LOAD_PID"
    wait "$LOAD_PID"
}

edit_control() {
    # Some versions of jq round the lowest and the highest key.
    jq -c "$1" good/kv.control |
        sed 's/-9223372036854776000/-9223372036854775808/; s/9223372036854776000/9223372036854775807/' >d/kv.control
}

@test "it prints a line a second and the summary, and leaves the ramp out of the figures" {
    run -0 powercut kv d --segment-size=16kB --ramp=0.2s --max-ops=111 --max-rate=100
    says "_elapsed___errors__ops/sec(inst)___ops/sec(cum)__p50(ms)__p95(ms)__p99(ms)_pMax(ms)"
    says "    1.0s        0 "
    says "ranges: count 1, "
    same "${lines[-2]}" \
        _elapsed___errors_____ops\(total\)___ops/sec\(cum\)__avg\(ms\)__p50\(ms\)__p95\(ms\)__p99\(ms\)_pMax\(ms\)__result
    same "$(awk '{ print $2, $3 }' <<<"${lines[-1]}")" "0 111"
}

@test "2,048 clients do exactly --max-ops, in the mix asked for" {
    run -0 powercut kv d --concurrency 2048 --max-ops 6000 --read-percent 25 --segment-size 1MB --format json
    holds '.ops == 6000 and .errors == 0 and .reads.ops + .writes.ops == 6000'
    holds '.reads.ops > 1300 and .reads.ops < 1700'
    holds '.p50_ms <= .p95_ms and .p95_ms <= .p99_ms and .p99_ms <= .max_ms'
    same "$(figure .keys d --verify)" "$(jq .writes.ops <<<"$output")"
}

@test "under --max-rate, latency counts from when an operation was due" {
    # All are due at once, so the last has waited for the others. Timed from their own starts, one
    # client's latencies could not add up to more than the run.
    run -0 powercut kv d --segment-size 16kB --concurrency 1 --max-ops 500 --max-rate 1e9 --format json
    holds '.ops * .avg_ms / 1000 > 2 * .elapsed_s'
    run -0 powercut kv d --max-ops 3 --trace-threshold 1us
    same "$(grep -c 'slow write of key .* queue .* range latch .* WAL sync .* segment switch' <<<"$output")" 3
}

@test "--write-seq and --seed choose the keys, and overwritten values do not pile up" {
    same "$(figure .write_seq d "${SMALL[@]}" --max-ops 100)" '"R100"'
    same "$(figure .write_seq d "${SMALL[@]}" --max-ops 100 --write-seq R50)" '"R150"'
    same "$(figure .keys d --verify)" 150
    powercut kv d --max-ops 100 --seed -7
    same "$(figure .keys d --verify)" 250
    for _ in 1 2 3 4 5 6; do
        run -0 powercut kv e --segment-size 16kB --write-seq S0 --max-ops 100 \
            --min-block-bytes 968 --max-block-bytes 968 --format json
    done
    holds '.ranges.max == 100000'
    (($(cat e/range-* | wc -c) < 300000))
}

@test "ranges split and merge to each run's limits, and keep every write" {
    keep_acks
    run -0 powercut kv d "${SMALL[@]}" --max-ops 1000 --range-max-bytes 32kB --range-min-bytes 0 --format json
    holds '.ranges.max <= 32768 and .ranges.count == .splits + 1 and .checkpoints > 0'
    count=$(jq .ranges.count <<<"$output")
    same "$(find d -name 'range-*' | wc -l)" "$count"
    run -0 powercut kv d --max-ops 100 --read-percent 100 --range-min-bytes 200kB --range-max-bytes 200kB --format json
    holds ".ranges.max <= 204800 and .splits == 0 and .merges > 0 and .ranges.count == $count - .merges"
    same "$(figure '[.acknowledged, .keys]' d --verify)" '[1000,1000]'
    # A single key cannot split.
    same "$(figure .ranges.count e --segment-size 16kB --max-ops 5 --min-block-bytes 5kB \
        --max-block-bytes 5kB --range-max-bytes 1kB)" 5
}

# bats test_tags=slow
@test "creation, splits, a reopen and merges survive power cuts" {
    run -0 powercut run d --model posix,strict --states 500 --check 'powercut kv d/store --verify' -- sh -ec "
        powercut kv d/store ${SMALL[*]} --max-ops 150 --range-max-bytes 16kB --format json >first
        powercut kv d/store ${SMALL[*]} --max-ops 150 --write-seq R100 --format json >second"
    same "$(jq -sc '[.[0].splits > 0, .[0].checkpoints > 0, .[1].merges > 0]' first second)" '[true,true,true]'
}

# bats test_tags=slow
@test "so does a store that was killed and reopened, also by the pg_wal rules" {
    powercut record d -o kv.trace -- sh -c "
        powercut kv d ${SMALL[*]} --max-rate 1000 --range-max-bytes 32kB --duration 60s &
        until [ \$(wc -l <\$POWERCUT_ACKS) -gt 150 ]; do sleep 0.01; done
        kill -KILL \$! && wait
        powercut kv d ${SMALL[*]} --max-ops 100"
    powercut check kv.trace --model strict --states 400 --check 'powercut kv d --verify'
    powercut check kv.trace --model strict --check-wal
}

@test "recycle-no-sync loses acknowledged writes to a segment's rename" {
    run -1 powercut run d --states 100 --check 'powercut kv d --verify' -- \
        powercut kv d "${SMALL[@]}" --max-ops 20 --policy recycle-no-sync
    id=$(sql 'SELECT min(id) FROM findings')
    same "$(sql "SELECT DISTINCT op, substr(new_path, 1, 7) FROM lost WHERE outcome = $id")" rename,pg_wal/
    powercut repro "$id" --into crashed
    run -1 powercut kv crashed --verify
    says "acknowledged writes are lost"
}

@test "--verify finds a lost write, a stale value, damage, a gap and an overlap" {
    keep_acks
    powercut kv good "${SMALL[@]}" --max-ops 100 --write-seq S0 --range-max-bytes 32kB
    breach() {
        run -1 powercut kv d --verify
        says "$1"
        rm -r d && cp -r good d
    }
    breach "the whole store is gone"
    edit_control '.ranges[1].first += 1'
    breach "leave a gap before key"
    edit_control '.ranges[1].first -= 1'
    breach "overlap at key"
    edit_control 'del(.ranges[-1])'
    breach "leave a gap after"
    edit_control '.ranges[0].length = 0'
    breach "acknowledged writes are lost"
    files=(d/range-*)
    printf damage | dd of="${files[0]}" bs=1 seek=9 conv=notrunc status=none
    breach "is damaged or cut short at byte 0"
    rm "${files[0]}"
    breach "cannot open range-"
    powercut kv d --verify
    powercut kv good --max-ops 1 --write-seq S7
    breach "1 of 101, the first to key 7 "
}

@test "a failed write ends the run with its cause, and loses nothing" {
    keep_acks
    run -2 prlimit --fsize=100000 timeout 60 "$BUILD/powercut" kv d "${SMALL[@]}"
    says "d: cannot write range-000001: File too large"
    same "$(figure '[.verdict, .acknowledged > 0]' d --verify)" '["pass",true]'
}

@test "a store in use, or a directory that holds something else, is refused and left alone" {
    mkdir d/pg_wal
    before=$(fingerprint d)
    run -2 powercut kv d --max-ops 1
    says "d: it is not a kv store"
    run -2 powercut kv d --verify
    same "$(fingerprint d)" "$before"

    start_load e --segment-size 16kB --max-rate 10
    eventually test -e e/pg_wal
    run -2 powercut kv e --max-ops 1
    says "in use"
    stop_load
    grep -q __result load.out
    powercut kv e --verify
}

@test "bad input is named, and creates nothing" {
    refused() {
        run -2 powercut kv "${@:2}"
        says "$1"
    }
    refused --read-percent e --read-percent 101
    refused --concurrency e --concurrency 0
    refused --max-rate e --max-rate nan
    refused --duration e --duration soon
    refused --write-seq e --write-seq 7
    refused "not for --sequential" e --write-seq R7 --sequential
    refused "is above --max-block-bytes" e --min-block-bytes 9 --max-block-bytes 8
    refused "is above --range-max-bytes" e --range-min-bytes 2MB --range-max-bytes 1MB
    refused "no policy 'none'" e --policy none
    refused "one directory" e f
    refused "no kv store" e --verify
    refused "not a URL" "postgresql:///postgres?host=$WORK" --verify
    [[ ! -e e ]]
    powercut kv d --segment-size 16kB --max-ops 1
    refused "made with 16384" d --segment-size 32kB --max-ops 1
}

@test "no error shows a password" {
    local at="host=$WORK"
    for url in "postgresql://u:hunter2@/db?$at" "postgresql://u:hunter2%zz@/db?$at" \
        "postgresql://u:hunter2/x@/db?$at" "postgresql://u:x@hunter2@/db?$at" \
        "postgresql:///db?$at&password=x&hunter2" "postgersql://u:hunter2@/db?$at" \
        "$at password=hunter2" "--url=postgresql://u:hunter2@/db?$at"; do
        run -2 powercut kv "$url" --max-ops 1
        [[ $output == powercut:* && $output != *hunter2* ]]
    done
    same "$(ls)" d
}

@test "on PostgreSQL: URLs share the clients, errors are counted, and a restart is survived" {
    make_cluster "fsync = off" "archive_mode = off" "max_connections = 20"
    start_server
    server_sql 'CREATE DATABASE other'
    url="postgresql://postgres:hunter2@/postgres?host=$WORK/pg"
    run -0 --separate-stderr powercut kv "$url" --concurrency 2048 --max-ops 3000 --write-seq S0 \
        --min-block-bytes 10 --max-block-bytes 20 --format json
    holds '.ops == 3000 and .errors == 0 and .ranges == null'
    same "$(server_sql 'SELECT count(*), max(k), min(length(v)), max(length(v)) FROM kv')" '3000|2999|10|20'

    server_sql 'ALTER TABLE kv ADD CHECK (k < 3050)'
    run -0 --separate-stderr powercut kv "$url" --max-ops 100 --write-seq S2980 --format json
    holds '.ops == 70 and .errors == 30'
    server_sql 'DROP TABLE kv'

    has_rows_above() {
        (($(server_sql 'SELECT count(*) FROM kv') > $1))
    }
    start_load "$url" "${url/\/postgres\?//other?}" --concurrency 4 --max-rate 500 --read-percent 50
    eventually has_rows_above 10
    stop_servers
    start_server
    eventually has_rows_above "$(server_sql 'SELECT count(*) + 10 FROM kv')"
    stop_load
    (($(awk 'END { print $2 }' load.out) > 0))
    (($(PGDATABASE=other server_sql 'SELECT count(*) FROM kv') > 0))
    run -1 grep hunter2 load.out load.err
}
