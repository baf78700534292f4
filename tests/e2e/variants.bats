#!/usr/bin/env bats
# States with lost times, and with stale bytes.
# shellcheck disable=SC2016
load common

# An input that is older than what was made from it.
up_to_date() {
    echo old >d/in && echo old >d/out && touch -d 2020-01-01 d/in && touch -d 2020-01-02 d/out
    REMAKES='test d/in -nt d/out || cmp d/in d/out'
    EDIT='echo new | dd of=d/in conv=notrunc,fdatasync status=none'
}

@test "fdatasync leaves the time behind, and show and repro say so" {
    up_to_date
    powercut run d --discard --check "$REMAKES" -- sh -c "touch d/in; sync d/in; $EDIT"
    same "$(sql 'SELECT exhaustive FROM campaigns')" 1
    run -1 powercut run d --discard --model posix,ext4,btrfs,process --check "$REMAKES" -- sh -c "$EDIT"
    says "lost the time of write in"
    same "$(sql 'SELECT model FROM campaigns WHERE failed')" $'posix\next4'
    id=$(sql 'SELECT min(id) FROM findings')
    run -0 powercut show "$id"
    says "only its time"
    says "an fsync (not fdatasync) of in"
    says "not by process, btrfs"
    run -1 powercut repro "$id"
}

@test "a sample finds a lost time, and chooses the same states as ever" {
    up_to_date
    powercut record d -o t -- sh -c "for i in \$(seq 30); do echo \$i >d/f\$i; done; $EDIT"
    run -1 powercut check t --states 200 --check "$REMAKES"
    says "lost the time of write in"
    same "$(sql 'SELECT states - failed, exhaustive FROM campaigns')" 200,0
}

@test "a time that was set can be lost" {
    touch -d 2020-01-01 d/f
    run -1 powercut run d --check '! test -s "$POWERCUT_ACKS" || test "$(date -r d/f +%Y)" = 2021' \
        -- sh -c 'touch -d 2021-06-01 d/f; echo set >>"$POWERCUT_ACKS"'
    says "lost utimens f"
}

@test "--garbage shows stale bytes for written zeros that never arrived, and repro has the same ones" {
    check='! test -e d/f || test "$(tr -d "\0" <d/f | wc -c)" = 0'
    powercut record d -o t -- sh -c 'head -c 8192 /dev/zero >d/f; sync d/f d'
    powercut check t --check "$check"
    run -1 powercut check t --garbage --check "$check"
    id=$(sql 'SELECT id FROM findings')
    run -0 powercut show "$id"
    says "stale bytes"
    run -1 powercut repro "$id"
    powercut repro "$id" --into first || true
    powercut merge --db all.db powercut.db
    powercut repro --db all.db "$id" --into second || true
    cmp first/f second/f
    (($(tr -d '\0' <first/f | wc -c) > 0))
}

@test "--garbage leaves holes, old data and synced data alone, and still tries zeros" {
    head -c 4096 /dev/zero >d/old
    powercut run d --garbage --check '! cat d/old d/sparse d/f 2>/dev/null | tr -d "\0x" | grep -qa .' -- sh -c \
        'printf x | dd of=d/old conv=notrunc status=none; truncate -s 8192 d/sparse; printf x >d/new; sync d/new; mv d/new d/f'
    run -1 powercut run d --garbage --check '! test -s d/g || test "$(tr -d "\0" <d/g | wc -c)" = 1' -- sh -c 'printf x >d/g'
}
