#!/usr/bin/env bats
# The scenarios beyond pg_wal, and the comparison of builds.
load common
load postgres

# In $1: the installed build, less the fsyncs of the files whose paths match the pattern $2.
make_careless_build() {
    mkdir "$1"
    cp "$BUILD/tests/tools/no_fsync.so" .
    ln -s "$BINDIR"/{initdb,psql} "$1"
    printf '#!/bin/sh\nNO_FSYNC_OF="%s" ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=%s/no_fsync.so exec %s/postgres "$@"\n' "$2" "$PWD" "$BINDIR" |
        install /dev/stdin "$1/postgres"
}

# bats test_tags=slow
@test "every scenario reaches its situation, and what it finds and leaves is as promised" {
    need PostgreSQL find_postgres
    LIMIT=600 powercut postgres --cuts 0-1 --losses 0
    same "$(sql 'SELECT count(DISTINCT workload) FROM campaigns')" 27
}

# bats test_tags=slow
@test "stock PostgreSQL does not start without an init fork, and a synchronous standby loses a commit" {
    need PostgreSQL find_postgres
    run -1 powercut postgres --scenario unlogged,standby-race --states 100
    says "_init"
    says "File exists"
    [[ $output =~ lost\ rename\ pg_wal/xlogtemp.*lost-commit ]]
    # The second trace is kept as what it adds to the first.
    powercut report --format db -o small.db
    (($(stat -c %s small.db) < 1500000))
    powercut merge --db merged.db small.db
    run -1 powercut repro "$(sql "SELECT max(id) FROM findings WHERE kind = 'lost-commit'" --db merged.db)" --db merged.db
    says lost-commit
}

# bats test_tags=slow
@test "only what the baseline lacks is a failure, and the reports say so" {
    need PostgreSQL find_postgres
    make_careless_build careless '*/pg_xact/*'
    run -1 powercut postgres --baseline "$BINDIR" --bindir careless --scenario preallocate-race,statuses --states 32
    same "$(sql "SELECT workload, policy, min(is_new) FROM findings JOIN campaigns AS c ON c.id = campaign
        WHERE is_new IS NOT NULL GROUP BY 1, 2")" $'preallocate-race,careless,0\nstatuses,careless,1'
    run -0 powercut report --format text
    same "$(awk 'length > 72' <<<"$output")" ""
    says "Build     careless, PostgreSQL"
    says "New findings"
    says "pg_xact/0000"
    says "Findings that the baseline has too"
    powercut report -o page.html
    grep -q "careless <small>PostgreSQL" page.html
    powercut report --format db -o small.db
    run -2 powercut report --format db -o small.db
    (($(stat -c %s small.db) < 1500000))
    same "$(sql 'SELECT * FROM findings' --db small.db)" "$(sql 'SELECT * FROM findings WHERE is_new')"
    run -1 powercut repro "$(sql 'SELECT min(id) FROM findings' --db small.db)" --db small.db
}

# bats test_tags=slow
@test "a finding that one build's sample missed is looked for there" {
    need PostgreSQL find_postgres
    make_careless_build careless '*/pg_xact/*'
    run -0 powercut postgres --baseline careless --bindir "$BINDIR" --scenario statuses --states 32 --format json
    same "$(jq -c '.[1] | [.new, .mended > 0]' <<<"$output")" '[0,true]'
    same "$(sql "SELECT policy, failed, states > 1 FROM campaigns WHERE id = 3")" "$BINDIR,0,1"
}

@test "a second cut, in the recovery, harms nothing" {
    need PostgreSQL find_postgres
    powercut postgres --scenario two-phase --depth 2 --states 36
    run -0 powercut repro "$(sql 'SELECT max(id) FROM outcomes WHERE parent')"
}
