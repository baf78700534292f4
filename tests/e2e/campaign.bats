#!/usr/bin/env bats
# shellcheck disable=SC2016
load common

@test "many failures with one cause are one finding, shrunk to one operation" {
    record_unsynced_files
    run -1 powercut check t --check "$CHECK" --states 300
    says "not exhaustive"
    same "$(sql 'SELECT count(*), min(states) > 100 FROM findings')" 1,1
    same "$(sql 'SELECT op FROM lost JOIN findings ON id = outcome')" write
    same "$(sql "SELECT failed = (SELECT sum(states) FROM findings), states = (SELECT count(DISTINCT digest) FROM outcomes)
        FROM campaigns")" 1,1
    same "$(sql "SELECT count(*) FROM outcomes WHERE (verdict = 'fail') != (finding IS NOT NULL)")" 0
}

@test "two causes are two findings" {
    run -1 powercut run d --check 'test -d d/. && ls d && { ! test -s "$POWERCUT_ACKS" || { test -s d/log && test -e d/config; }; }' \
        -- sh -c 'echo a >d/log; sync d; : >d/config; echo ok >>"$POWERCUT_ACKS"'
    same "$(sql 'SELECT op, path FROM lost JOIN findings ON id = outcome ORDER BY op')" $'create,config\nwrite,log'
}

@test "a file rewritten in place is one finding, with nothing lost" {
    echo old >d/f
    run -1 powercut run d --check 'grep -q -e old -e new d/f' -- sh -c 'for i in 1 2 3; do echo new$i >d/f; done'
    same "$(sql 'SELECT summary FROM findings')" '"cut after truncate f to 0 bytes, with nothing lost"'
}

@test "the same seed gives the same states at any number of jobs, and another seed others" {
    record_unsynced_files
    for options in "--jobs 1" "--jobs 5" "--seed 2"; do
        # shellcheck disable=SC2086
        powercut check t --check 'ls d' --states 200 $options
    done
    states() { sql "SELECT cut, digest FROM outcomes WHERE campaign = $1 ORDER BY digest"; }
    same "$(states 1 | wc -l)" 200
    same "$(states 1)" "$(states 2)"
    [[ $(states 1) != "$(states 3)" ]]
}

@test "equal states have equal digests in another recording" {
    for _ in 1 2; do
        powercut run d --discard --check 'ls d' -- sh -c 'echo a >d/f; mv d/f d/g'
    done
    same "$(sql 'SELECT DISTINCT count(*) FROM outcomes GROUP BY digest')" 2
    same "$(sql 'SELECT DISTINCT exhaustive FROM campaigns')" 1
}

# bats test_tags=slow
@test "reuse saves runs and never changes a verdict or an output" {
    powercut record d -o t -- random_calls 5 150 d >/dev/null
    meddler='cat d/a d/d/a | cksum; ls d/e; stat -c "%s %Y %a" d/b; echo x >>d/c; cksum <d/c; rmdir d/d; true'
    powercut check t --check "$meddler" --states 120
    powercut check t --check "$meddler" --states 120 --no-reuse
    same "$(sql 'SELECT checker_runs < (SELECT checker_runs FROM campaigns WHERE id = 2) FROM campaigns WHERE id = 1')" 1
    same "$(sql 'SELECT count(*) FROM (SELECT DISTINCT digest, verdict, output FROM outcomes)')" 120
}

@test "a write tears at --sector" {
    head -c 2048 /dev/zero >d/f
    powercut record d -o t -- dd if=/dev/urandom of=d/f bs=2048 count=1 conv=notrunc
    powercut check t --check 'cksum d/f' --states ALL
    powercut check t --check 'cksum d/f' --states all --sector 0.5KiB
    same "$(sql 'SELECT states FROM campaigns ORDER BY id')" $'2\n16'
}

@test "half an ack is never shown" {
    powercut run d --check 'ls d && ! grep -qx row "$POWERCUT_ACKS"' \
        -- sh -c 'printf row >>"$POWERCUT_ACKS"; touch d/f; echo " 7" >>"$POWERCUT_ACKS"'
}

@test "--states all is refused at once when there are too many, unless time bounds it" {
    record_unsynced_files
    run -2 powercut check t --check 'ls d' --states all
    says "more than 2^32 states"
    run -0 powercut check t --check 'ls d' --states all --time 300ms
    says "not exhaustive"
}

@test "a campaign that proves nothing is an error, with the reason" {
    echo a >d/f
    run -2 powercut run d --check 'cat d/f' -- cat d/f
    says "nothing was recorded"
    powercut record d -o t -- sh -c 'echo b >d/g; echo ok >>"$POWERCUT_ACKS"'
    run -2 powercut check t --check 'cat d/absent'
    says "fails on the final state"
    says "d/absent"
    run -2 powercut check t --check 'cat "$POWERCUT_ACKS"'
    says "never looked"
    (cd d && run -2 powercut check ../t --db ../powercut.db --check true && says "never looked")
    run -2 powercut check t --check-wal
    says "no WAL segment"
    same "$(sql 'SELECT count(*) FROM campaigns')" 0
    powercut check t --check '! test -e d/absent'
}

@test "a checker that deletes everything, from inside, harms nothing" {
    mkdir d/sub && echo precious >d/sub/keep
    powercut record d -o t -- sh -c 'for i in 1 2 3 4; do echo $i >d/sub/f$i; done'
    before=$(fingerprint d)
    cd d/sub
    powercut check ../../t --db ../../powercut.db --no-reuse --states 100 \
        --check 'grep -q precious keep && ! test -e ../mine && rm -rf "$POWERCUT_DIR"/* && touch "$POWERCUT_DIR/mine"'
    cd ../..
    same "$(fingerprint d)" "$before"
}

@test "a checker that unmounts the state does not find the real directory" {
    need_root
    powercut record d -o t -- sh -c 'echo a >d/f'
    run -2 powercut check t --check 'ls d; umount -l d; rm -f d/f; sleep 1'
    says "unmounted"
    same "$(cat d/f)" a
}

@test "a checker that crashes or hangs fails its state, and what it leaves running is ended" {
    powercut record d -o t -- sh -c 'echo a >d/f'
    run -1 powercut check t --timeout 500ms --check 'setsid sleep 100 & echo $! >>pids
        test -e d/f || kill -SEGV $$; test -s d/f || sleep 100'
    same "$(sql 'SELECT kind FROM findings ORDER BY kind')" $'checker\ntimeout'
    run -0 sql 'SELECT output FROM outcomes'
    says "killed by SIGSEGV"
    while read -r pid; do run ! kill -0 "$pid"; done <pids
}

@test "a checker that floods its output is kept short" {
    powercut run d --check 'ls d; echo first; yes | head -c 5000000; echo last' -- touch d/f
    same "$(sql "SELECT DISTINCT length(output) < 40000, output LIKE '%first%[...]%last_' FROM outcomes")" 1,1
}

@test "--dir shows the state at another path" {
    powercut record d -o t -- sh -c 'echo a >d/f'
    powercut check t --dir else/where --check 'ls else/where && test "$POWERCUT_DIR" = "$PWD/else/where"'
    [[ ! -e else ]]
}

@test "on a terminal there is a progress line with the rate and the time left" {
    record_unsynced_files
    run -0 timeout 60 script -qec "powercut check t --check 'ls d; sleep 0.02' --no-reuse --states 60" /dev/null
    [[ $output =~ [0-9]+/60\ states,\ 0\ failed,\ [0-9]+/s,\ 0:[0-9]+\ left ]]
}

@test "an interrupted campaign keeps its outcomes" {
    record_unsynced_files
    run -2 timeout --preserve-status -s INT 1 "$BUILD/powercut" check t --check 'ls d; sleep 0.05' --no-reuse
    says "interrupted"
    same "$(sql 'SELECT states > 1, exhaustive, failed FROM campaigns')" 1,0,0
}
