#!/usr/bin/env bats
# shellcheck disable=SC2016
load common

@test "random system calls give the same results and the same tree as on tmpfs" {
    for seed in 1 2 3 4 5 6; do
        reference=$(mktemp -d /dev/shm/powercut-test.XXXXXX)
        chmod 755 "$reference" d
        # The second half starts from what the first left, and is written back over it.
        for half in 0 100; do
            random_calls $((seed + half)) 2500 "$reference" >expected
            powercut record d -o t -- random_calls $((seed + half)) 2500 d >found
            diff expected found
            same "$(fingerprint d)" "$(fingerprint "$reference")"
        done
        rm -rf "$reference" d && mkdir d
    done
}

@test "a listing stays right while its entries are renamed and removed" {
    (cd d && seq -f 'segment-with-a-long-name-%g' 3000 | tee ../expected | xargs touch)
    powercut record d -o t -- calls clean-while-listing d >found
    diff <(sort expected) <(sort found)
    same "$(find d -type f | wc -l)" 1500
}

@test "an O_DSYNC write promises its own range only" {
    powercut record d -o t -- dd if=/dev/urandom of=d/f bs=3M count=1 seek=1 conv=notrunc oflag=dsync iflag=fullblock
    same "$(powercut trace t --format json | jq -c '[.[] | select(.op | test("sync")) | [.op, .offset, .length]]')" \
        '[["dsync",3145728,3145728]]'
}

@test "stores through mmap are recorded, and msync promises its own range only" {
    truncate -s 12288 d/f
    powercut record d -o t -- calls msync-last-page d/f
    same "$(powercut trace t --format json | jq -c '[.[] | select(.op != "utimens") | [.op, .offset, .length]] | (.[:2] | sort) + .[2:]')" \
        '[["write",0,4096],["write",8192,4096],["msync",8192,4096]]'
    same "$(tr -d '\0' <d/f)" xx
}

@test "sync and syncfs are recorded, but not a syncfs of another filesystem" {
    powercut record d -o t -- sh -c 'echo a >d/f; sync; sync -f d/f; sync -f /dev/shm; sync -f .'
    same "$(ops t)" "create f; write f; sync .; syncfs .; syncfs ."
}

@test "a store through mmap comes before the syncfs that covers it" {
    truncate -s 12288 d/f
    powercut record d -o t -- calls store-then-sync d/f
    [[ $(ops t) == "write f; "*"syncfs ."* ]]
}

@test "a write follows its file through a rename and an unlink" {
    powercut record d -o t -- sh -c 'exec 4>d/a; mv d/a d/b; echo 1 >&4; rm d/b; echo 2 >&4'
    same "$(ops t)" "create a; rename a b; write b; unlink b; write b"
}

@test "the file of acks is unlisted, always there, and only grows" {
    run -0 powercut record d -o t -- sh -c 'cat "$POWERCUT_ACKS"; ls -A d; echo one >>"$POWERCUT_ACKS"
        ! true >"$POWERCUT_ACKS" && ! rm -f "$POWERCUT_ACKS"'
    says "append to it with >>"
    same "$(powercut trace t --format json | jq -c 'map([.op, .ack])')" '[["ack","one"]]'
    same "$(ls -A d)" ""
}

@test "what cannot be recorded is refused aloud" {
    need_root
    run -0 powercut record d -o t -- sh -c 'touch d/f; ! mknod d/null c 1 3'
    says "devices"
    mknod d/null c 1 3
    run -2 powercut record d -o t -- true
    says "d/null is a device"
}

@test "writing back keeps a renamed file the same file, and leaves the others alone" {
    mkdir d/sub && echo old >d/sub/a && echo idle >d/idle && ln d/sub/a outside
    before=$(stat -c '%i %y %z' d/idle)
    powercut record d -o t -- sh -c 'mv d/sub d/moved; mv d/moved/a d/b; echo new >>d/b; touch -d 2001-02-03 d/b'
    same "$(cat outside)" $'old\nnew'
    same "$(date -r d/b +%F)" 2001-02-03
    same "$(stat -c '%i %y %z' d/idle)" "$before"
}

@test "--discard leaves the directory as it was" {
    echo old >d/f
    powercut record d -o t --discard -- sh -c 'rm d/f; echo new >d/g'
    same "$(ls -A d) $(cat d/f)" "f old"
}

@test "a mount ends on SIGINT, SIGTERM or unmount, with the directory written back" {
    for ending in INT TERM unmount; do
        start_mount d -o t
        timeout 10 sh -c "echo $ending >d/f; echo promised >>d/.powercut-acks"
        if [[ $ending == unmount ]]; then fusermount3 -u d && stop_mount; else stop_mount $ending; fi
        run ! is_mounted d
        same "$(ls -A d) $(cat d/f)" "f $ending"
        [[ $(ops t) == *"write f; ack .powercut-acks" ]]
    done
}

@test "an interrupted record ends the workload and keeps what it wrote" {
    "$BUILD/powercut" record d -o t -- sh -c 'echo kept >d/f; sleep 100 & echo $! >pid; wait' 3>&- &
    recorder=$!
    eventually test -s pid
    kill -TERM $recorder
    status=0
    wait $recorder || status=$?
    same $status 2
    same "$(cat d/f)" kept
    run ! kill -0 "$(cat pid)"
}

@test "a workload that fails, or cannot start, is an error, and its writes are kept" {
    run -2 powercut record d -o t -- sh -c 'echo a >d/f; exit 3'
    says "exited with status 3"
    same "$(cat d/f)" a
    run -2 powercut record d -o t -- no-such-program
    says "no-such-program"
}

@test "a workload whose working directory is inside is recorded" {
    mkdir d/sub && cd d/sub
    powercut record .. -o ../../t --discard -- sh -c 'echo a >f'
    same "$(ops ../../t)" "create sub/f; write sub/f"
    [[ ! -e f ]]
}

@test "a mount by root admits other users and enforces owners and modes" {
    need_root
    mkdir -m 777 d/open && install -m 600 /dev/null d/secret
    powercut record d -o t -- setpriv --reuid 65534 --regid 65534 --clear-groups \
        sh -c 'echo a >d/open/f && echo ok >>"$POWERCUT_ACKS" && ! cat d/secret'
    same "$(stat -c %u:%g d/open/f)" 65534:65534
}

@test "after kill -9 nothing carries on from the stale directory, and restore mends it" {
    echo old >d/gone
    start_mount d -o t
    timeout 10 sh -c 'rm d/gone; echo told >d/f'
    stop_mount KILL || true
    run -2 powercut record d -o t -- true
    says "powercut restore"
    powercut restore d
    same "$(ls -A d) $(cat d/f)" "f told"
}

@test "-o replaces only a trace, and never lies in the directory" {
    echo precious >notes
    run -2 powercut record d -o notes -- true
    says "not a trace"
    same "$(cat notes)" precious
    run -2 powercut record d -o d/t -- true
    says "put it elsewhere"
}
