#!/usr/bin/env bats
# As an ordinary user who may open /dev/fuse.
# shellcheck disable=SC2016
load common
load postgres

# Runs a script as nobody, in a mount namespace where /dev/fuse has the mode $1.
as_nobody() {
    need_root
    cp "$BUILD/powercut" . && chown -R 65534:65534 .
    timeout 120 unshare --mount sh -c 'mkdir -p dev && mount -t tmpfs dev dev && mknod -m "$1" dev/fuse c 10 229 &&
        mount --bind dev/fuse /dev/fuse &&
        PATH=$PWD:/usr/bin:/bin exec setpriv --reuid 65534 --regid 65534 --clear-groups sh -ec "$2"' sh "$@"
}

@test "recording, checking, depth, stacks and repro work" {
    mkdir -m 555 d/locked && echo old >d/f && chmod 444 d/f
    run -1 as_nobody 666 'powercut run d -o t --stacks --depth 2 --check "touch d/mine && cat d/f && test -s d/f" \
        -- sh -c "echo new >d/tmp; mv -f d/tmp d/f; sync -f d; chmod 400 d/f; chmod u+w d/locked; touch d/locked/g; chmod u-w d/locked"'
    [[ $(ops t) == *"syncfs ."* ]]
    same "$(cat d/f) $(stat -c %a d/f d/locked | xargs) $(find d | sort | xargs)" "new 400 555 d d/f d/locked d/locked/g"
    run -1 as_nobody 666 "powercut repro $(sql 'SELECT min(id) FROM findings')"
    says "fails again"
}

@test "mount sees syncfs and stores, over two directories, and a checker finds both" {
    mkdir other && truncate -s 8192 d/f && cp "$BUILD/tests/tools/routes" .
    run -0 as_nobody 666 'powercut mount d other -o t & until mountpoint -q d; do sleep 0.05; done
        echo N >other/g; sync -f other; routes store right; kill $!; wait
        powercut check t --check "grep -qa N d/f && test -s other/g || ! test -s \$POWERCUT_ACKS"'
    [[ $(ops t) == *"syncfs $WORK/other; "*"write f; msync f; ack "* ]]
}

@test "a mapped file that not even its owner may open is a gap" {
    cp "$BUILD/tests/tools/routes" .
    run -0 as_nobody 666 'powercut record d -o t --discard -- routes store-in-sealed; powercut trace t'
    says "could not open a mapped file"
}

@test "a target file with a server works, and --native says that it needs root" {
    printf '%s\n' 'user: root' 'setup: echo 0 >n' 'serve: touch $TMPDIR/up; exec sleep 600' \
        'ready: test -e $TMPDIR/up' 'steps: [echo 1 >new; sync new; mv new n]' 'dump: cat n' >t.yaml
    run -1 as_nobody 666 'powercut test t.yaml'
    says lost-commit
    run -2 as_nobody 666 'powercut test t.yaml --native ext4'
    says "needs root"
}

@test "the policy lab and PostgreSQL work, and the kernel models say that they need root" {
    need PostgreSQL find_postgres
    run -1 as_nobody 666 'powercut wal --policy recycle-no-sync --schedules 3'
    run -1 as_nobody 666 'powercut postgres --scenario recycle-race --states 30'
    says lost-commit
    run -2 as_nobody 666 'powercut wal --model kernel-ext4'
    says "needs root"
}

@test "without the device or without user namespaces it says what to change, and no checker runs" {
    run -2 as_nobody 600 'powercut record d -o t -- true'
    says "chmod 666 /dev/fuse"
    as_nobody 666 'powercut record d -o t -- touch d/f'
    run -2 as_nobody 666 'unshare -Ur sh -c "echo 0 >/proc/sys/user/max_user_namespaces
        exec setpriv --bounding-set=-all --inh-caps=-all powercut check t --check \"touch ran\""'
    says "user.max_user_namespaces"
    [[ ! -e ran ]]
}
