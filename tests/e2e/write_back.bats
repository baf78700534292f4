#!/usr/bin/env bats
# Write-back and restore delete or overwrite only what the workload did.
# shellcheck disable=SC2016,SC2012
load common

stop_servers() {
    local path
    for path in $(findmnt -rn -o TARGET,FSTYPE | awk -v work="$WORK" 'index($1, work) == 1 && $2 !~ /^fuse/ { print $1 }' | tac); do umount -l "$path"; done
}

# kill_after SCRIPT ARGUMENTS...: records the script, and kills powercut once that is done.
kill_after() {
    local script=$1
    shift
    (($#)) || set -- record d -o t
    "$BUILD/powercut" "$@" -- sh -c "$script; touch '$WORK/ready'; sleep 60" 3>&- &
    eventually test -e ready
    kill -KILL $! && rm ready
    wait $! || umount -l "$2" || fusermount3 -uz "$2"
}

@test "random trees, workloads, outside edits, kills and full disks lose nothing, as root" {
    mount_small 64m
    run -0 timeout 200 mishaps 1-$((QUICK ? 12 : 40)) small
    [[ ${lines[-1]} =~ ^[1-9][0-9]+\ mishaps,\ [1-9] ]]
}

@test "nor as a user" {
    mount_small 64m
    mkdir bin && cp "$BUILD"/{powercut,tests/tools/random_calls} bin && mknod -m 666 small/fuse c 10 229
    PATH=$WORK/bin:$PATH run -0 timeout 200 unshare --mount sh -c 'mount --bind small/fuse /dev/fuse &&
        mishaps 101-$((QUICK ? 112 : 140)) small setpriv --reuid 65534 --regid 65534 --clear-groups'
    [[ ${lines[-1]} =~ ^[1-9][0-9]+\ mishaps,\ [1-9] ]]
}

@test "restore keeps later work, and says where both versions are" {
    for name in both removed moved later; do echo old >d/$name; done
    mkdir d/sub d/emptied && touch d/emptied/f
    kill_after 'echo workload | tee d/both d/new >d/sub/f; rm -r d/removed d/emptied; mv d/moved d/renamed'
    for name in both removed moved later new emptied/thesis; do echo mine >d/$name; done
    rmdir d/sub
    run -0 powercut restore d
    same "$(cd d && grep -r . | sort | xargs)" "both.powercut-workload:workload both:mine emptied/thesis:mine later:mine \
moved:mine new.powercut-workload:workload new:mine removed:mine renamed:old sub/f:workload"
    says "d/both has been changed outside the recording, so it is kept; the workload's version is $WORK/d/both.powercut-workload"
    says "d/removed has been changed outside the recording, so it is kept, though the workload removed it"
    run -0 powercut restore d
    says "nothing to restore"
}

@test "what reaches a real file through an older descriptor or another link is not overwritten" {
    echo first | tee d/log >d/linked && ln d/linked outside
    powercut record d -o t -- sh -c 'echo outside >&7; echo outside >>outside; echo inside | tee -a d/log >>d/linked' 7>>d/log
    same "$(cat d/log d/linked d/{log,linked}.powercut-workload | xargs)" "first outside first outside first inside first inside"
}

@test "files keep their attributes, ACLs, capabilities, links and times, touched or not" {
    need_root
    for name in idle edited moved; do
        echo old >d/$name && chmod 600 d/$name && ln d/$name $name && touch -d 2001-01-01 d/$name
        setfacl -m u:7:rw d/$name && setfattr -n user.tag -v x d/$name && setcap cap_net_raw+ep d/$name
    done
    before=$(stat -c '%x %y %z' idle)
    kill_after 'echo new >>d/edited; mv d/moved d/there'
    powercut restore d
    same "$(stat -c '%x %y %z' idle)" "$before"
    [[ d/idle -ef idle && d/edited -ef edited && d/there -ef moved ]]
    same "$(getfacl -cn idle edited moved | grep -c user:7:rw) $(getfattr idle edited moved | grep -c user.tag)" "3 3"
    same "$(getcap idle moved | wc -l) $(xargs <edited)" "2 old new"
}

@test "no mount is entered" {
    need_root
    mkdir d/sub d/gone behind && echo old | tee d/sub/f d/gone/f >behind/f
    kill_after 'echo new >d/sub/f; rm -r d/gone'
    mount --bind behind d/sub && mount --bind behind d/gone
    run -0 powercut restore d
    says "d/sub is a mount"
    same "$(ls behind) $(cat behind/f d/sub.powercut-workload/f | xargs)" "f old new"
}

@test "with too little room or an immutable file, nothing at all is changed" {
    mount_small 1m
    mkdir small/d && echo old | tee small/d/a >small/d/b
    run -2 powercut record small/d -o t -- sh -c 'rm small/d/a; echo new >small/d/b; head -c 2M /dev/urandom >small/d/big'
    says "more than is free"
    mount -o remount,size=4m small
    chattr +i small/d/b
    run -2 powercut restore small/d
    chattr -i small/d/b
    says "d/b: Operation not permitted"
    same "$(ls small/d) $(cat small/d/b)" $'a\nb old'
    powercut restore small/d
    same "$(names small/d) $(cat small/d/b)" "b big new"
}

@test "the room that the workload freed is used" {
    mount_small 1m
    mkdir small/d && head -c 400K /dev/urandom | tee small/d/gone >small/d/shrunk
    powercut record small/d -o t -- sh -c 'rm small/d/gone; : >small/d/shrunk; head -c 900K /dev/urandom | tee copy >small/d/new'
    cmp copy small/d/new
}

@test "a trace that cannot be read, or is another recording's, leaves the mark and the directory" {
    powercut record d -o earlier -- touch d/old
    kill_after 'echo new >d/f'
    mv t moved
    run -2 powercut restore d
    for content in '' garbage; do
        printf '%s' "$content" >t
        run -2 powercut restore d
        says "with its mark"
    done
    run -2 powercut restore d earlier
    says "another recording"
    mv d elsewhere
    powercut restore elsewhere moved
    same "$(names elsewhere)" "f old"
}

@test "a damaged trace gives up its good prefix, with a message" {
    kill_after 'echo first >d/a; echo second >d/b'
    printf X | dd of=t bs=1 seek="$(grep -abo second t | tail -1 | cut -d: -f1)" conv=notrunc status=none
    run -2 powercut trace t
    says "using the 3 operations before that"
    [[ $output =~ write\ +a ]]
    run -0 powercut restore d
    says "damaged"
    same "$(cat d/a d/b)" first
}

@test "kill -9 inside large appends leaves a whole trace" {
    head -c 32M /dev/urandom >source
    for _ in {1..10}; do
        kill_after 'echo precious >d/first; cp source d/a & cp source d/b & sleep 0.01'
        run -0 powercut restore d
        [[ $output != *damaged* ]]
        same "$(cat d/first)" precious
        rm d/*
    done
}

@test "-o does not replace the only copy of a recording" {
    mkdir other
    start_mount d -o t
    timeout 10 sh -c 'echo precious >d/f'
    run -2 powercut record other -o t -- true
    says "another recording"
    run -2 powercut restore d
    stop_mount KILL || true
    run -2 powercut record other -o t -- true
    says "powercut restore"
    mv d moved && mkdir d
    run -0 powercut record d -o t -- true
    says "kept as"
    powercut restore moved t.kept-*
    same "$(cat moved/f)" precious
}

@test "a recording that cannot start leaves the earlier trace" {
    need_root
    powercut record d -o t -- touch d/f
    mknod d/null c 1 3
    run -2 powercut record d -o t -- true
    [[ $(ops t) == "create f"* ]]
    same "$(names .)" "d t"
}

@test "run keeps its trace where it outlasts the temporary directory, and only while it is needed" {
    mkdir tmp
    TMPDIR=$WORK/tmp kill_after 'echo precious >d/f' run d --check 'ls d'
    rm -r tmp
    mkdir other && powercut run other --check 'ls other' -- touch other/f
    powercut restore d
    same "$(cat d/f) $(find state -name '*.trace')" "precious "
}

@test "holes, written zeros and reserved blocks are themselves, on the mount and afterwards" {
    make='head -c 1M /dev/zero >d/$1-zeros; fallocate -l 1M d/$1-reserved; truncate -s 1G d/$1-hole; fallocate -nl 1M d/$1-hole'
    blocks='stat -c %b d/old-* d/new-* | xargs'
    sh -c "$make" sh old
    run -0 powercut record d -o t -- sh -c "$make; fallocate -pl 512K d/old-zeros; $blocks" sh new
    same "$output" "2048 2048 1024 2048 2048 2048"
    same "$(sh -c "$blocks")" "$output"
}

@test "the mount shows the room that the directory has left" {
    mount_small 4m
    mkdir small/d && head -c 1M /dev/urandom >small/d/old
    run -0 powercut record small/d -o t -- sh -c 'free() { stat -f -c %a small/d; }; free; head -c 2M /dev/urandom >small/d/new; free; rm small/d/old; free'
    same "$(xargs <<<"$output") $(stat -f -c %a small)" "768 256 512 512"
}

@test "what the workload leaves running is asked to stop while it is recorded, and then stopped" {
    cat >daemon <<'END'
trap 'echo bye >>d/log; sync -f d/log && exit' TERM
echo $$ >polite
while :; do sleep 0.05; done
END
    run -0 powercut record d -o t -- sh -c 'setsid sh daemon & setsid sh -c "trap \"\" TERM; echo \$\$ >deaf; exec sleep 100" &
        until test -s polite && test -s deaf; do sleep 0.01; done'
    says "asking them to stop"
    same "$(ops t) $(cat d/log)" "create log; write log; syncfs . bye"
    run ! kill -0 "$(cat polite)"
    run ! kill -0 "$(cat deaf)"
}

@test "a signal ends a stall" {
    touch d/a
    "$BUILD/powercut" record d -o t --stall rename:b:1h -- perl -e 'rename q(d/a), q(d/b); open R, q(>ready); open F, q(d/b)' 3>&- &
    MOUNT_PID=$!
    eventually test -e ready
    kill -TERM $MOUNT_PID
    eventually test -e d/b -a ! -e d/.powercut-acks
    stop_mount || status=$?
    same "$status" 2
}
