#!/usr/bin/env bats
# --stall, --fail, --depth and ablate.
# shellcheck disable=SC2016
load common

SAVED='grep -q new d/f || ! grep saved "$POWERCUT_ACKS"'

@test "a stall holds one thread's next open while others go on" {
    touch d/a d/other
    powercut record d -o t --stall 'rename:b:1s' -- sh -c '
        perl -e "rename q(d/a), q(d/b); open F, q(>>d/b); print F 1" &
        until test -e d/b; do sleep 0.01; done; echo 2 >>d/b; wait'
    same "$(cat d/b)" $'2\n1'
}

@test "the Nth matching operation fails, with the errno given" {
    run -2 powercut record d -o t --fail 'write:sub/*.log:2:enospc' -- sh -c '
        mkdir d/sub; for i in 1 2 3; do /bin/echo $i >>d/sub/a.log || failed=1; done; exit $failed'
    says "No space left"
    same "$(cat d/sub/a.log)" $'1\n3'
    run -0 powercut record d -o t --fail 'fsync:nothing:1' -- true
    says "never struck"
    for fault in fsync frob:f:1 fsync:f:0 fsync:f:1:EWHAT fsync:f:1:ENOSYS; do
        run -2 powercut record d -o t --fail $fault -- true
    done
}

@test "a program that retries a failed fsync is caught, and one that rewrites passes" {
    echo old >d/f
    write='echo new | dd of=d/f conv=notrunc status=none'
    run -1 powercut run d --discard --fail fsync:f:1 --check "$SAVED" --model posix,ext4 \
        -- sh -c "$write"'; sync d/f || sync d/f; sync -f d; echo saved >>"$POWERCUT_ACKS"'
    same "$(sql 'SELECT count(*) FROM campaigns WHERE failed')" 2
    run -0 powercut show "$(sql 'SELECT min(id) FROM findings')"
    says "failed-sync f (EIO)"
    powercut run d --discard --fail fsync:f:1 --check "$SAVED" \
        -- sh -c "until $write; sync d/f; do :; done"'; echo saved >>"$POWERCUT_ACKS"'
}

record_logged_update() {
    echo old >d/f
    powercut record d -o t -- sh -c 'echo new >d/log; sync d/log d; echo saved >>"$POWERCUT_ACKS"'
}

recovery() {
    echo "if test -s d/log; then dd if=d/log of=d/f conv=notrunc status=none; $1 rm d/log; fi; $SAVED"
}

@test "a recovery that unlinks its log with no sync passes at depth 1 and fails at depth 2" {
    record_logged_update
    powercut check t --check "$(recovery)"
    run -1 powercut check t --check "$(recovery)" --depth 2
    says "in recovery: lost write f"
    id=$(sql 'SELECT id FROM findings')
    same "$(sql "SELECT op, path FROM lost WHERE outcome = $id")" write,f
    run -0 powercut show "$id"
    [[ $output =~ Cut\ .*saved.*Next\ cut.*unlink\ log.*Lost.*write\ f ]]
    rm t
    run -1 powercut repro "$id"
    powercut repro "$id" --into out
    same "$(ls out) $(cat out/f)" "f old"
    powercut report -o page.html
}

@test "a recovery that syncs first passes at depths 2 and 3, by fsync or by syncfs" {
    record_logged_update
    powercut check t --check "$(recovery 'sync d/f;')" --depth 3
    powercut check t --check "$(recovery 'sync -f d;')" --depth 2
    same "$(sql 'SELECT DISTINCT exhaustive FROM campaigns')" 1
    same "$(sql 'SELECT count(DISTINCT campaign) FROM outcomes WHERE parent')" 2
}

@test "ablate tells the needed syncs from the others, and whether those can go together" {
    echo old >d/f
    powercut record d -o t -- sh -c 'for i in 1 2; do
        echo new >d/tmp$i; sync d/tmp$i; mv d/tmp$i d/f; sync d/f; echo $i >d/noise; sync d/noise d
        echo saved >>"$POWERCUT_ACKS"; done'
    run -0 --separate-stderr powercut ablate t --check "$SAVED" --format json
    same "$(jq -c 'map([.path, .count, .needed, .together])' <<<"$output")" \
        '[["tmp#",2,true,null],["f",2,false,true],["noise",2,false,true],[".",2,true,null]]'
    run -0 powercut show "$(jq '.[3].finding' <<<"$output")"
    says "fsync ., by sync"
    says "which is taken out"
    # Now either of the file's two syncs will do.
    run -0 powercut ablate t --check "ls d; ! grep saved \"\$POWERCUT_ACKS\" || cat d/f d/tmp2 | grep -q new"
    says "no failure in"
    [[ $output != *safe* ]]
    powercut record d -o t -- sh -c 'echo other >d/a; sync d/a; mv d/a d/b; sync d/b d; echo saved >>"$POWERCUT_ACKS"'
    run -0 powercut ablate t --check 'grep other d/b || ! grep saved "$POWERCUT_ACKS"'
    says "cannot all go together"
}

@test "with --stacks, show names source lines, and findings and syncs group by call site" {
    cc -g -O1 -o save "$BATS_TEST_DIRNAME/subjects/save.c"
    run -1 powercut run d -o t --stacks --check 'for f in $(cat "$POWERCUT_ACKS"); do test -s d/$f || exit; done' -- ./save d
    same "$(sql 'SELECT count(*) FROM findings')" 1
    run -0 powercut show "$(sql 'SELECT id FROM findings')"
    line() { grep -n "$1" "$BATS_TEST_DIRNAME/subjects/save.c" | cut -d: -f1; }
    says "at save (save.c:$(line 'write(file'))"
    says "at save (save.c:$(line 'dprintf'))"
    run -0 --separate-stderr powercut ablate t --check 'for f in $(cat "$POWERCUT_ACKS"); do test -e d/$f || exit; done' --format json
    same "$(jq -r 'map("\(.count) \(.needed) \(.site | split(" < ")[0])")[]' <<<"$output")" "3 true save (save.c:$(line 'fsync('))"
}
