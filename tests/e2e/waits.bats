#!/usr/bin/env bats
# Readers that pause, and waits that a signal must end.
# shellcheck disable=SC2016
load common

first_campaign() {
    powercut record d -o t -- sh -c 'for i in 1 2 3; do echo $i >d/f$i; done'
    powercut check t --check 'cat d/*; true'
    mkfifo pager
    exec 7<>pager
}

stop_servers() {
    for pid in "${PIDS[@]}"; do kill -KILL "$pid" 2>/dev/null || true; done
}

# An sqlite3 shell in the middle of a transaction, until a line is written to the descriptor 7.
hold_read_lock() {
    sqlite3 powercut.db BEGIN 'SELECT count(*) FROM outcomes' '.shell touch held; read line <pager' >/dev/null 3>&- &
    PIDS+=($!)
    eventually test -e held
}

start_campaign() {
    "$BUILD/powercut" check t --no-reuse --check 'ls d; echo >>runs; sleep 0.02' "$@" 2>log 3>&- &
    PIDS+=($!)
}

@test "a query whose reader has paused blocks no campaign, and still gives every row" {
    first_campaign
    query='SELECT a.digest, b.digest, c.digest FROM outcomes a, outcomes b, outcomes c WHERE a.campaign = 1'
    "$BUILD/powercut" query --format csv "$query" >pager 3>&- &
    PIDS+=($!)
    read -r _ <&7
    powercut check t --check 'ls d'
    same "$(timeout 60 head -n $((64 * 64 * 64)) <&7 | wc -l)" $((64 * 64 * 64))
    wait $!
}

@test "beside an open transaction a campaign checks all its states, and saves them when that ends" {
    first_campaign
    hold_read_lock
    start_campaign
    eventually grep -q "waiting for another program" log
    (($(wc -l <runs) >= 64))
    same "$(sql 'SELECT count(*) FROM campaigns')" 1
    echo >&7
    wait $!
    same "$(sql 'SELECT states, exhaustive FROM campaigns WHERE id = 2')" 64,1
}

@test "a signal ends the wait for the results, and for a full pipe" {
    first_campaign
    hold_read_lock
    start_campaign --states 2
    eventually grep -q "waiting for another program" log
    kill -TERM $!
    wait $! || status=$?
    same "$status $(grep -c 'interrupted while' log)" "2 1"
    echo >&7

    mkfifo full && exec 8<>full
    dd if=/dev/zero of=full bs=4096 oflag=nonblock 2>/dev/null || true
    start_campaign --states 2 >full
    is_saved() { [[ $(sql 'SELECT count(*) FROM outcomes') == 66 ]]; }
    eventually is_saved
    kill -TERM $!
    status=0
    wait $! || status=$?
    same "$status" 2
}
