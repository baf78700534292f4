#!/usr/bin/env bats
# Nothing is lost when powercut itself is killed, runs out of room or loses power.
# shellcheck disable=SC2016
load common

is_gone() {
    ! kill -0 "$1" 2>/dev/null || grep -q '^State:.Z' "/proc/$1/status"
}

# A small filesystem at ./small, until the test ends.
stop_servers() {
    if is_mounted "$WORK/small"; then umount "$WORK/small"; fi
}

@test "kill -9 of a recorder at any moment: no process is left, and restore brings all that was told" {
    for delay in 0.02 0.05 0.09 0.15; do
        rm -rf d told pid && mkdir d
        "$BUILD/powercut" record d -o t -- sh -c 'setsid sleep 100 & echo $! >pid
            i=0; while echo $((i += 1)) >>d/log; do echo $i >told.new; mv told.new told; done' 3>&- 2>/dev/null &
        eventually test -s told
        sleep $delay && kill -KILL $!
        eventually is_gone "$(cat pid)"
        run -0 powercut trace t
        powercut restore d
        grep -qx "$(cat told)" d/log
        same "$(ls -A d)" log
    done
}

@test "kill -9 of a campaign keeps the outcomes so far, and leaves no checker" {
    record_unsynced_files
    run timeout -s KILL 2 "$BUILD/powercut" check t --no-reuse --check 'ls d; setsid sleep 100 & echo $! >>pids; sleep 0.02'
    same "$(sql 'SELECT states > 10, states = (SELECT count(*) FROM outcomes), exhaustive FROM campaigns')" 1,1,0
    while read -r pid; do eventually is_gone "$pid"; done <pids
}

@test "a full disk under the trace is a clear error, and the directory gets what was written" {
    mount_small 1m
    run -2 powercut record d -o small/t -- sh -c 'echo early >d/a; head -c 2M /dev/urandom >d/b; true'
    says "small/t could not grow: No space left"
    same "$(cat d/a)" early
    powercut trace small/t
}

@test "a full disk under the directory is a clear error, and restore finishes the job" {
    mount_small 1m
    mkdir small/d && echo early >small/d/a
    run -2 powercut record small/d -o t -- sh -c 'head -c 2M /dev/urandom | tee copy >small/d/b'
    says "No space left"
    says "powercut restore"
    same "$(cat small/d/a)" early
    mount -o remount,size=4m small
    powercut restore small/d
    cmp copy small/d/b
}

@test "a full disk under the results is a clear error, and earlier campaigns stay" {
    mount_small 400k
    record_unsynced_files
    powercut check t --check 'ls d' --states 5 --db small/r.db
    run -2 powercut check t --check 'ls d; head -c 20000 /dev/urandom' --db small/r.db
    says "disk is full"
    same "$(sql 'SELECT states FROM campaigns WHERE id = 1' --db small/r.db) $(sqlite3 small/r.db 'PRAGMA integrity_check')" "5 ok"
}

@test "two campaigns write one database while a third command reads it" {
    record_unsynced_files
    powercut check t --check 'ls d' --states 1
    for seed in 1 2; do
        powercut check t --check 'ls d' --no-reuse --states 800 --seed $seed 3>&- &
        pids+=($!)
    done
    while ! is_gone "${pids[0]}"; do
        same "$(sql 'SELECT sum(states) = (SELECT count(*) FROM outcomes) FROM campaigns')" 1
    done
    for pid in "${pids[@]}"; do wait "$pid"; done
    same "$(sql 'SELECT count(*) FROM outcomes')" 1601
}

@test "a power cut while powercut stores results loses nothing that it reported" {
    powercut record d -o t -- sh -c 'echo a >d/a'
    mkdir outer
    powercut run outer --db outer.db --states 300 --model posix,strict \
        --check '! grep -q done "$POWERCUT_ACKS" && { ls outer; ! test -s outer/r.db || sqlite3 outer/r.db "PRAGMA quick_check" | grep ok; } ||
            test "$(powercut query --db outer/r.db "SELECT count(*) FROM outcomes" --format csv | tail -1)" = 4' \
        -- sh -c 'powercut check t --check "ls d" --db outer/r.db && echo done >>"$POWERCUT_ACKS"'
}

@test "a power cut while powercut writes a directory back loses nothing that it reported" {
    mkdir -p outer/d && echo old >outer/d/a && echo keep >outer/d/k
    # Before the report the old or the new will do, after restore if the directory asks for it.
    powercut run outer --states 400 \
        --check 'if grep -q done "$POWERCUT_ACKS"; then test "$(ls -A outer/d | xargs) $(cat outer/d/*)" = "b k old
new
keep"; else powercut restore outer/d && grep keep outer/d/k && cat outer/d/[ab] 2>&1 | grep old; fi' \
        -- sh -c 'powercut record outer/d -o outer/t -- sh -c "mv outer/d/a outer/d/b; echo new >>outer/d/b" && echo done >>"$POWERCUT_ACKS"'
}

@test "a damaged or newer file is status 2 with a message" {
    record_unsynced_files
    run -1 powercut check t --check 'test -s d/f1' --states 20
    id=$(sql 'SELECT min(id) FROM findings')
    cp t newer && printf '\x63' | dd of=newer bs=1 seek=16 conv=notrunc status=none
    run -2 powercut trace newer
    says "format 99 is newer"
    for damage in 'PRAGMA user_version = 99' "UPDATE trace_chunk SET bytes = substr(bytes, 1, 99)" \
        'UPDATE trace_row SET size = 5' "UPDATE outcome_row SET recipe = '99999'" 'UPDATE outcome_row SET cut = -5' \
        'UPDATE campaign_row SET sector = 0' "UPDATE campaign_row SET model = 'x'" 'DELETE FROM trace_row' \
        "UPDATE outcome_row SET patch = x'28b52ffd'" \
        'DROP VIEW findings; CREATE VIEW findings AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id FROM n) SELECT * FROM n'; do
        cp powercut.db bad.db && sqlite3 bad.db "$damage"
        run -2 powercut repro "$id" --db bad.db --into out
        says "powercut: "
    done
    head -c 9000 powercut.db >bad.db
    run -2 powercut query --db bad.db
}

@test "results keep no environment variable" {
    SECRET=hunter2-hunter2 powercut run d -o t --check 'ls d' -- touch d/f
    run -1 grep -a hunter2 t powercut.db
}

@test "past the limit on depth it refuses, aloud" {
    deep=$(printf 'a/%.0s' {1..257})
    run -2 powercut record d -o t -- mkdir -p "d/$deep"
    says "more than 256 deep"
    mkdir -p "d/$deep"
    run -2 powercut record d -o t -- true
    says "limit of 256"
}

@test "the trace and the results of format 1 open, whole" {
    cp "$SOURCE"/tests/fixtures/format-1.{trace,db} .
    diff <(powercut trace format-1.trace --format csv) "$SOURCE/tests/fixtures/format-1.csv"
    powercut check format-1.trace --dir d --check 'ls d' --states 30 --model process
    # The digests of a state that did not change must not change either.
    same "$(sql 'SELECT digest FROM outcomes' | grep -cvxFf <(sql 'SELECT digest FROM outcomes' --db format-1.db))" 0
    powercut merge format-1.db
    for id in $(sql 'SELECT id FROM findings'); do
        powercut show "$id"
        run -1 powercut repro "$id" --trust --dir d
        says "fails again"
    done
    same "$(sql 'SELECT count(DISTINCT campaign) FROM findings')" 3
}

@test "a discarded recording has no temporary trace for a kill to leave behind" {
    mkdir tmp
    TMPDIR=$WORK/tmp powercut run d --discard --check 'ls d' -- sh -c 'echo a >d/f; ls tmp >seen'
    same "$(grep -c '\.trace$' seen)" 0
}
