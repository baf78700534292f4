#!/usr/bin/env bats
# Real filesystems in loop images.
# shellcheck disable=SC2016
load common

need_kernels() {
    need_root
    need "loop devices" test -w /dev/loop-control
}

no_loop_is_left() {
    same "$(losetup -a | grep -e powercut-image -e "$WORK" || true)" ""
}

record_case() {
    litmus setup "$SOURCE/tests/litmus/$1.litmus" d
    powercut record d -o t -- litmus run "$SOURCE/tests/litmus/$1.litmus" d
}

# bats test_tags=slow
@test "the models allow every state that their kernels show on random workloads" {
    need_kernels
    for filesystem in ext4 xfs btrfs; do
        timeout 200 "$BUILD/bench/compare_models" $filesystem 2 1-14 1-6+ >$filesystem.log 3>&- &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do wait "$pid" || { cat ./*.log && false; }; done
    same "$(cat ./*.log | grep -c '20 workloads.* 0 lacking')" 3
}

# bats test_tags=slow
@test "ext4 loses a rename under a synced overwrite; xfs and btrfs do not, nor ext4 with data=journal" {
    need_kernels
    record_case recycle-nosync
    check='test -e d/wal/new || ! grep commit "$POWERCUT_ACKS"'
    TMPDIR=$WORK run -1 powercut check t --check "$check" --model kernel-ext4,kernel-xfs,kernel-btrfs,ext4,xfs,btrfs
    same "$(sql 'SELECT model FROM campaigns WHERE failed')" $'kernel-ext4\next4'
    same "$(sql 'SELECT count(*) FROM outcomes WHERE campaign = 1 AND digest NOT IN
        (SELECT digest FROM outcomes WHERE campaign = 4)')" 0
    no_loop_is_left
    id=$(sql 'SELECT id FROM findings WHERE campaign = 1')
    run -0 powercut show "$id"
    says "rename wal/old -> wal/new"
    says "allowed by ext4, posix, strict, kernel-ext4"
    run -1 powercut repro "$id"
    powercut repro "$id" --into out
    same "$(head -c 1 out/wal/old)" B
    powercut check t --check "$check" --model kernel-ext4 --mount-options data=journal --mkfs-options '-O fast_commit'
}

@test "on ext4 the fsync of an unchanged file commits nothing, as its inode is in memory" {
    need_kernels
    touch d/x d/other
    run -1 powercut run d --model kernel-ext4 --check 'ls d; ! test -s "$POWERCUT_ACKS" || test -e d/y' \
        -- sh -c 'mv d/x d/y; sync d/other; echo ok >>"$POWERCUT_ACKS"'
}

# bats test_tags=slow
@test "recycle-no-sync is confirmed on real ext4, and not on xfs" {
    need_kernels
    run -1 powercut wal --policy recycle-no-sync --model ext4
    id=$(sql "SELECT id FROM findings WHERE kind = 'lost-wal'")
    run -1 powercut repro "$id" --model kernel-ext4
    says "confirmed"
    run -0 powercut repro "$id" --model kernel-xfs
    says "Tried: "
    [[ $output != *confirmed* ]]
}

@test "--confirm and repro confirm a finding only with its own failure" {
    need_kernels
    echo old >d/f
    # In the same words: f is emptied in place, which is real, and the name of g is lost, which is not.
    run -1 powercut run d --confirm --check 'test -s d/f && { ! test -s "$POWERCUT_ACKS" || test -e d/g; }' \
        -- sh -c 'echo a >d/g; sync d/g; echo ok >>"$POWERCUT_ACKS"; : >d/f; sync d/f; echo new >d/f'
    says "not confirmed"
    same "$(sql "SELECT DISTINCT summary LIKE 'lost create g', confirmed FROM findings ORDER BY 1")" $'0,1\n1,0'
    run -0 powercut repro "$(sql 'SELECT id FROM findings WHERE NOT confirmed')" --model kernel-ext4
    says "no real ext4 state failed in this way"
}

# bats test_tags=slow
@test "recycle-marker survives all three kernels" {
    need_kernels
    powercut wal --policy recycle-marker --model kernel-ext4,kernel-xfs,kernel-btrfs --schedules 3 --states 90
    same "$(sql 'SELECT DISTINCT states, exhaustive FROM campaigns')" 90,0
}

@test "what is missing, or refused, is named" {
    need_kernels
    record_case append
    run -2 env PATH=/nowhere "$BUILD/powercut" check t --check 'ls d' --model kernel-xfs
    says "xfsprogs"
    run -2 powercut check t --check 'ls d' --model kernel-ext4 --mount-options frobnicate
    says "frobnicate"
    run -2 powercut check t --check 'ls d' --model kernel-ext4 --mkfs-options '-O frobnicate'
    says "mkfs.ext4"
}

@test "kill -9 leaves no loop device, and the next command clears the rest" {
    need_kernels
    mkdir tmp && export TMPDIR=$WORK/tmp
    for delay in 0.1 0.17 0.23 0.31; do
        run timeout -s KILL $delay "$BUILD/powercut" wal --policy recycle-marker --model kernel-ext4 --schedules 1
    done
    powercut wal --policy recycle-marker --model process --schedules 1
    eventually no_loop_is_left
    same "$(ls tmp)" ""
}

# bats test_tags=slow
@test "what sync_file_range wrote is durable after a later fsync on ext4, and on its replay, but not under posix" {
    need_kernels
    litmus setup "$SOURCE/bench/cases/writeback.litmus" d
    powercut record d -o t -- litmus run "$SOURCE/bench/cases/writeback.litmus" d
    TMPDIR=$WORK run -1 powercut check t --model posix,ext4,kernel-ext4 \
        --check '! test -s "$POWERCUT_ACKS" || { grep -q A d/a && grep -q D d/c; }'
    same "$(sql 'SELECT model FROM campaigns WHERE failed')" posix
}

# bats test_tags=slow
@test "each volume is replayed on a filesystem of its own, and repro --into gathers them" {
    need_kernels
    mkdir other && ln -s "$WORK/other" d/wal
    check='! test -s "$POWERCUT_ACKS" || test -s d/wal/f'
    load='echo a >d/wal/f; echo b >d/g; sync -f "$0"; echo ok >>"$POWERCUT_ACKS"'
    TMPDIR=$WORK powercut run d --discard --model kernel-ext4 --check "$check" -- sh -c "$load" d/wal/
    TMPDIR=$WORK run -1 powercut run d --discard --model kernel-ext4 --check "$check" -- sh -c "$load" d
    no_loop_is_left
    run powercut repro "$(sql "SELECT max(id) FROM outcomes WHERE campaign = 1 AND cut =
        (SELECT max(cut) FROM outcomes WHERE campaign = 1)")" --into copy
    says "$WORK/other is in copy/.powercut-volume-2"
    same "$(cat copy/wal/f)" a
    same "$(ls other)" ""
}
