#!/usr/bin/env bats
# Every way to the disk is in the trace, in its place, or else the campaign says that it is not.
# shellcheck disable=SC2016
load common

ACKED_IS_THERE='grep -qa N d/f || ! test -s "$POWERCUT_ACKS"'

# tells_apart ROUTE [CHECKER]: the right version passes and the wrong one fails.
tells_apart() {
    truncate -s 8192 d/f
    run -0 powercut run d --discard --check "${2:-$ACKED_IS_THERE}" -- routes "$1" right
    run -1 powercut run d --discard --check "${2:-$ACKED_IS_THERE}" -- routes "$1" wrong
}

@test "a store is in the trace before the ack that follows it, and the campaign says what it covers" {
    tells_apart store
    powercut show "$(sql 'SELECT min(id) FROM findings')" | grep -q msync
    run -0 powercut run d --discard --model process --check "$ACKED_IS_THERE" -- routes store wrong
    says "no cut lies between two stores"
    same "$(sql 'SELECT sum(exhaustive) FROM campaigns') $(sql 'SELECT count(*) FROM gaps')" "0 3"
    powercut report -o page.html
    grep -q "no cut lies between two stores" page.html
}

@test "a page that changes before its log record is durable is found" {
    : >d/log
    tells_apart log-and-store '! grep -qa N d/f || grep -qa N d/log'
    powercut record d -o t --discard -- routes log-and-store-late wrong
    [[ $(ops t) == *"fsync other; write f; write log; fsync log"* ]]
}

@test "a store is in its place when one mapping has taken that of another" {
    truncate -s 8192 d/f
    powercut record d -o t -- routes store-in-next
    [[ $(ops t) == *"write f; ack"*"; write next; ack"* ]]
}

@test "and when its mapping is read-only at all other times" {
    touch d/{0..99}
    powercut record d -o t -- routes store-unprotected
    [[ $(ops t) == *"; write 0; ack"*"; write 49; ack"*"; write 98; ack"* ]]
}

@test "and when its file has no name yet" {
    powercut record d -o t --discard -- routes store-and-link
    [[ $(ops t) == *"; write "*"; link "* ]]
    start_mount d -o t
    timeout 60 routes store-and-link
    stop_mount TERM
    [[ $(ops t) == *"; write "*"; link "* && $(ops t) != *syncfs* ]]
}

@test "no cut parts a truncate from the stores before it" {
    truncate -s 8192 d/f
    local check='test "$(wc -c <d/f)" = 8192 || grep -qa N d/f'
    run -0 powercut run d --discard --model process --check "$check" -- routes store-and-shrink
    run -1 powercut run d --discard --check "$check" -- routes store-and-shrink
}

@test "the order in which mapped pages arrive is no order of the stores" {
    truncate -s 8192 d/f
    powercut record d -o t -- routes store-backwards
    run -0 powercut check t --model process --check '! grep -qa N d/f || grep -qa V d/f'
    run -1 powercut check t --check '! grep -qa N d/f || grep -qa V d/f'
}

# bats test_tags=slow
@test "stores keep their place under mount, and in a recovery" {
    truncate -s 8192 d/f
    start_mount d -o t --discard
    timeout 60 routes store wrong
    stop_mount TERM
    [[ $(ops t) == "write f; "*ack* ]]
    : >d/log
    powercut record d -o t -- touch d/other
    local check='! grep -qa N d/f || grep -qa N d/log || exit 1; routes log-and-store'
    run -0 powercut check t --depth 2 --check "$check right"
    run -1 powercut check t --depth 2 --check "$check wrong"
}

@test "msync promises its range only, even before any store" {
    tells_apart msync
    tells_apart msync-across
}

@test "so does a sync through io_uring" {
    need io_uring routes ring
    rm d/f d/.powercut-acks
    tells_apart ring
}

@test "sync_file_range is recorded, and promises nothing under posix" {
    tells_apart writeback
    same "$(sql "SELECT count(*) FROM operations WHERE campaign = 2 AND op = 'sync_file_range'")" 1
}

@test "an asynchronous direct write is not done when it is submitted" {
    truncate -s 8192 d/f
    run -0 powercut run d --discard --check "$ACKED_IS_THERE" -- routes direct right
    eventually is_found direct
}

# A hold lasts a moment, and a loaded machine may keep the other thread waiting for longer.
is_found() {
    local status=0
    powercut run d --discard --check "${2:-$ACKED_IS_THERE}" -- routes "$1" wrong || status=$?
    ((status == 1))
}

@test "a reply that is sent before the sync is found" {
    : >d/f
    run -0 powercut run d --discard --check "$ACKED_IS_THERE" -- routes server right
    eventually is_found server
}

@test "also if the server does that to only one request among many" {
    : >d/f
    local check='test "$(tr -cd N <d/f | wc -c)" -ge "$(wc -l <"$POWERCUT_ACKS")"'
    run -0 powercut run d --discard --check "$check" -- routes one-hasty-reply right
    eventually is_found one-hasty-reply "$check"
}

@test "a syncfs that the kernel refuses is not recorded" {
    powercut record d -o t -- routes syncfs-of-path
    same "$(ops t)" ""
}

@test "signals neither interrupt a syncfs nor keep it out of the trace" {
    powercut record d -o t -- routes signals
    same "$(powercut trace t | grep -c syncfs)" 200
}

@test "under mount each syncfs is seen in its place, and a syncfs of another filesystem is not" {
    start_mount d -o t
    timeout 60 sh -c 'for i in 1 2 3; do echo >>d/f; sync -f d/f; echo >>d/g; sync -f /proc; done'
    stop_mount TERM
    # Anybody's sync(2) counts too, so there may be more.
    [[ $(ops t) == *"write f; syncfs ."*"write f; syncfs ."*"write f; syncfs ."*"write g"* ]]
    (($(powercut trace t | grep -c syncfs) < 6))
}

@test "under mount the kernel's own writeback is no sync" {
    start_mount d -o t --discard
    timeout 60 routes dirty-much
    stop_mount TERM
    same "$(powercut trace t | grep -c ' syncfs ')" 0
}

@test "a short write lands by half, and a final state that fails is then a finding" {
    : >d/log
    local workload=(sh -c 'for key in aaa bbb ccc; do echo $key >>d/log && sync d/log && echo $key >>"$POWERCUT_ACKS"; done; true')
    local check='ls d; for key in $(cat "$POWERCUT_ACKS"); do grep -qax $key d/log || exit 1; done'
    run -2 powercut run d --discard --fail write:log:2:short --check 'ls d; false' -- "${workload[@]}"
    says "fails on the final state"
    run -1 powercut run d --fail write:log:2:short --check "$check" -- "${workload[@]}"
    same "$(xargs <d/log)" "aaa bbccc"
}

@test "a syncfs that fails drops what was dirty, so a second one does not save it" {
    local script='echo N >d/f; sync -f d || sync -f d; echo >>"$POWERCUT_ACKS"'
    run -0 powercut run d --discard --check "$ACKED_IS_THERE" -- sh -c "$script"
    run -1 powercut run d --discard --fail 'syncfs:*:1' --check "$ACKED_IS_THERE" -- sh -c "$script"
}

@test "what a kill leaves unsynced can still be lost during the recovery" {
    : >d/log && : >d/seen
    powercut record d -o t -- sh -c 'echo record >>d/log; sync d/log'
    local check='! test -s d/seen || grep -qa record d/log || exit 1; grep -qa record d/log || exit 0'
    run -0 powercut check t --depth 2 --check "$check; sync d/log; echo >d/seen"
    run -1 powercut check t --depth 2 --db found --check "$check; echo >d/seen"
    id=$(sql --db found 'SELECT min(id) FROM findings')
    run -0 powercut show "$id" --db found
    says "the workload is killed after"
    run -1 powercut repro "$id" --db found
}

@test "each directory has its own syncfs, whether it is named or a link leads to it" {
    mkdir other && ln -s ../other d/link
    local script='echo N >d/link/f; sync -f "$0"; echo >>"$POWERCUT_ACKS"'
    for directories in d "d other"; do
        for check in "${ACKED_IS_THERE/d\/f/d/link/f}" "${ACKED_IS_THERE/d\/f/other/f}"; do
            # shellcheck disable=SC2086
            run -1 powercut run $directories --discard --check "$check" -- sh -c "$script" d
            # shellcheck disable=SC2086
            run -0 powercut run $directories --discard --check "$check" -- sh -c "$script" other
        done
    done
    same "$(ls -A other)" ""
    powercut record d -o t -- sh -c "$script" d
    same "$(ls -A other) $(<other/f)" "f N"
}

@test "restore brings back every directory of a killed recording" {
    mkdir other
    start_mount d other -o t
    timeout 60 sh -c 'echo one >d/f; echo two >other/g'
    stop_mount KILL || true
    powercut restore d
    same "$(find d other -printf "%p ")$(cat d/f other/g | xargs)" "d d/f other other/g one two"
}

@test "a change that could not be recorded never ends in a pass" {
    echo old >file && ln -s ../file d/link
    run -0 powercut run d --check 'ls d' -- sh -c 'cat d/link >d/f'
    run -2 powercut run d --check 'ls d' -- sh -c 'echo new >d/link; echo >d/f'
    says "file changed, and is not recorded"
    run -2 powercut run d --check 'ls d' -- sh -c 'echo new >&4; echo >d/g' 4>>d/f
    says "changed behind the mount"
}

@test "nor does a damaged trace" {
    powercut record d -o t -- sh -c 'echo one >d/f; echo damage >d/g'
    sed -i s/damage$/DAMAGE/ t
    run -2 powercut check t --check 'ls d'
    says "proves nothing"
}

@test "extended attributes and ACLs are kept, and written back" {
    powercut record d -o t -- sh -c 'mkdir d/sub; setfacl -d -m u:7:r d/sub; echo >d/sub/f; setfattr -n user.a -v b d/sub/f'
    same "$(getfattr --only-values -n user.a d/sub/f) $(getfacl -n d/sub/f | grep -c ^user:7:r)" "b 1"
}
