#!/usr/bin/env bats
# One campaign on many machines.
# shellcheck disable=SC2016
load common

@test "the shards together check exactly the states of the whole" {
    record_unsynced_files
    powercut check t --check 'ls d' --states 300 --db whole.db
    for i in 1 2 3; do powercut check t --check 'ls d' --states 300 --shard $i/3 --db $i.db; done
    digests() { for db in "$@"; do sql 'SELECT digest FROM outcomes' --db "$db"; done | sort; }
    same "$(digests ./?.db)" "$(digests whole.db)"
    powercut merge 1.db 2.db 3.db
    same "$(sql 'SELECT count(*), states, operations FROM campaigns')" "1,300,160"
    same "$(digests powercut.db)" "$(digests whole.db)"
    run -2 powercut check t --check 'ls d' --shard 0/3
}

@test "merged findings with one cause are one, repro works, and merging again changes nothing" {
    record_unsynced_files
    for i in 1 2; do run -1 powercut check t --check "$CHECK" --states 200 --shard $i/2 --db $i.db; done
    run -1 powercut check t --check "$CHECK" --states 20 --db other.db
    powercut merge 1.db 2.db other.db
    same "$(sql 'SELECT campaign, states = (SELECT failed FROM campaigns WHERE id = campaign) FROM findings')" $'1,1\n2,1'
    before=$(sqlite3 powercut.db .dump)
    powercut merge other.db 2.db 1.db powercut.db
    same "$(sqlite3 powercut.db .dump)" "$before"
    rm t 1.db 2.db other.db
    for id in $(sql "SELECT id FROM findings UNION SELECT max(id) FROM outcomes WHERE campaign = 1 AND verdict = 'fail'"); do
        run -1 powercut repro "$id"
    done
    same "$(sql 'SELECT DISTINCT op FROM lost JOIN findings ON id = outcome')" write
}

@test "a merged campaign is exhaustive only with all its shards" {
    powercut record d -o t -- sh -c 'echo a >d/a; echo b >d/b'
    for i in 1 2; do powercut check t --check 'ls d' --states all --shard $i/2 --db $i.db; done
    powercut merge 1.db
    same "$(sql 'SELECT exhaustive FROM campaigns')" 0
    powercut merge 2.db
    same "$(sql 'SELECT exhaustive, states FROM campaigns')" 1,16
    run -2 powercut merge t
}

@test "shards that are run again are another campaign, however the checker changed" {
    powercut record d -o t -- sh -c 'for i in 1 2 3; do echo $i >d/f$i; sync d; echo $i >>"$POWERCUT_ACKS"; done'
    round() {
        for i in "${@:2}"; do
            rm -f "$i.db"
            powercut check t --check "$1" --states all --shard "$i/2" --db "$i.db" || (($? == 1))
            powercut merge "$i.db"
        done
    }
    export STRICT='for i in $(cat "$POWERCUT_ACKS"); do test -s d/f$i || exit 1; done'
    RULE=true round 'ls d; eval "$RULE"' 1 2
    RULE=$STRICT round 'ls d; eval "$RULE"' 2 1
    RULE=true round 'ls d; eval "$RULE"' 1 2
    same "$(sql 'SELECT failed > 0, exhaustive FROM campaigns')" $'0,1\n1,1\n0,1'
    # An edited script keeps even different shards apart.
    echo 'ls d' >verify && round 'sh verify' 1
    echo 'ls -l d' >verify && round 'sh verify' 2
    same "$(sql 'SELECT exhaustive FROM campaigns WHERE id > 3')" $'0\n0'
}
