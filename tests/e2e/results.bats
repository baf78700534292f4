#!/usr/bin/env bats
# shellcheck disable=SC2016
load common

fail_once() {
    echo old >d/f
    run -1 powercut run d --check 'grep -q new d/f || ! grep saved "$POWERCUT_ACKS"' \
        -- sh -c 'echo new >d/tmp; sync d/tmp; mv d/tmp d/f; echo saved >>"$POWERCUT_ACKS"; sync d'
    ID=$(sql 'SELECT id FROM findings')
}

@test "show tells the whole story on one screen" {
    fail_once
    run -0 powercut show "$ID"
    says 'after #5 ack "saved"'
    says "#4 rename tmp -> f, by mv (pid"
    says "an fsync of the directory '.'"
    says "too late: #6 fsync ."
    says "f is another file"
    says "tmp is there but should not be"
    says "powercut repro $ID"
    ((${#lines[@]} <= 24))
}

@test "repro needs nothing but the results, from anywhere" {
    fail_once
    rm -r d && mkdir elsewhere && mv powercut.db elsewhere/ && cd elsewhere
    run -1 powercut repro "$ID"
    says "fails again"
    run -0 powercut repro "$(sql "SELECT min(id) FROM outcomes WHERE verdict = 'pass'")"
    run -0 powercut repro "$ID" --check 'test -e "$POWERCUT_DIR/f"'
    powercut repro "$ID" --into out
    same "$(cat out/f out/tmp out/.powercut-acks)" $'old\nnew\nsaved'
    run -2 powercut repro "$ID" --into out
    says "not empty"
}

@test "repro does not run a command from somebody else's file unasked" {
    fail_once
    XDG_STATE_HOME=$WORK/another run -2 powercut repro "$ID" </dev/null
    says "grep -q new d/f"
    says "--trust"
    sqlite3 powercut.db "UPDATE campaign_row SET argument = 'touch planted; ' || argument"
    run -2 powercut repro "$ID" </dev/null
    [[ ! -e planted ]]
    run -1 powercut repro "$ID" --trust
}

@test "the views have their columns" {
    fail_once
    columns() { powercut query --format csv "SELECT * FROM $1 LIMIT 0"; }
    same "$(columns campaigns)" id,started,workload,policy,model,seed,operations,syncs,states,checker_runs,failed,exhaustive,seconds,complete_to
    same "$(columns outcomes)" id,campaign,cut,digest,verdict,finding,output,trace,parent,symptom
    same "$(columns findings)" id,campaign,kind,summary,states,symptom,confirmed,is_new
    same "$(columns triage)" finding,place,harm,filesystems
    same "$(columns operations)" campaign,trace,seq,pid,op,path,new_path,offset,length,process,ack
    same "$(columns lost)" outcome,seq,op,path,new_path
    same "$(powercut query --format JSON | jq -c 'map([.operations, .syncs, .failed, .policy])')" '[[6,2,2,null]]'
}

@test "a query cannot change anything" {
    fail_once
    before=$(sha256sum powercut.db)
    for statement in 'DELETE FROM outcome_row' 'DROP VIEW lost' 'PRAGMA user_version = 7' "VACUUM INTO 'copy'" \
        "ATTACH 'other' AS other" 'SELECT 1; DELETE FROM outcome_row' 'PRAGMA journal_mode = WAL' 'SELEKT'; do
        run -2 powercut query "$statement"
    done
    same "$(sha256sum powercut.db)" "$before"
    [[ ! -e copy && ! -e other ]]
}

@test "--db opens only a results file, and readers make none" {
    sqlite3 other.db 'CREATE TABLE mine (a)'
    echo precious >notes
    for file in other.db notes d; do
        run -2 powercut run d --db $file --check 'ls d' -- touch d/f
    done
    same "$(sqlite3 other.db .tables) $(cat notes) $(ls d)" "mine precious "
    run -2 powercut query
    run -2 powercut show 1
    [[ ! -e powercut.db ]]
}

@test "odd names survive recording, every format and repro, and stay text" {
    name=$'=cmd, "x"\n\e[2J\xff é'
    run -1 powercut run d -o t --check 'ls d; ! test -s "$POWERCUT_ACKS" || test -s d/=*' \
        -- sh -c 'echo a >"d/$1"; sync d; echo ok >>"$POWERCUT_ACKS"' sh "$name"
    [[ $output != *$'\e'* ]]
    id=$(sql 'SELECT id FROM findings')
    for command in "trace t" "show $id" "repro $id" query "trace t --format csv" "trace t --format json"; do
        # shellcheck disable=SC2086
        run powercut $command
        [[ $output != *$'\e'* ]]
        iconv -f utf-8 -t utf-8 <<<"$output" >/dev/null
    done
    same "$(powercut trace t --format json | jq -r '.[0].path')" $'=cmd, "x"\n\e[2J\\xff é'
    same "$(sql 'SELECT path FROM lost LIMIT 1')" $'"\'=cmd, ""x""\n\\x1b[2J\\xff é"'
    powercut repro "$id" --into out
    [[ -e out/$name ]]
}

@test "every command has help with an example, and bad usage is status 2" {
    for command in $(powercut --help | awk '/^  [a-z]/ { print $1 }'); do
        run -0 powercut "$command" --help
        says "Example:"
        run -2 powercut "$command" --no-such-option
    done
    run -2 powercut frobnicate
    powercut record d -o t -- touch d/f
    for options in "--model ntfs" "--states 0" "--jobs many" "--sector 1000" "--time soon" "--format xml" --check-wal; do
        # shellcheck disable=SC2086
        run -2 powercut check t --check 'ls d' $options
        says "${options##* }"
    done
}

@test "a workload's output stays out of JSON" {
    same "$(powercut run d -j1 --format json --check 'ls d' -- sh -c 'echo chatter; touch d/f' | jq '.[0].states')" 2
}

@test "repro --into changes nothing that was there, not even an empty directory's mode" {
    chmod 777 d
    fail_once
    mkdir -m 700 empty full && touch full/.hidden file && ln -s full link && ln -s absent dangling
    for target in full link file dangling ""; do
        run -2 powercut repro "$ID" --into "$target"
    done
    [[ $(ls -A full) == .hidden && ! -e absent ]]
    powercut repro "$ID" --into empty
    powercut repro "$ID" --into new
    same "$(stat -c %a empty new | xargs)" "700 777"
}
