#!/usr/bin/env bats
# What a checker sees, and what it can change.
# shellcheck disable=SC2016
load common

# Runs a script as the user $AS, who may open /dev/fuse there. $GROUP is a further group of theirs.
as_user() {
    need_root
    [[ -e powercut ]] || cp "$BUILD/powercut" .
    chmod 777 .
    timeout 120 unshare --mount sh -c 'mkdir -p dev && mount -t tmpfs dev dev && mknod -m 666 dev/fuse c 10 229 &&
        mount --bind dev/fuse /dev/fuse && XDG_STATE_HOME=$PWD/state$3 PATH=$PWD:/usr/bin:/bin \
        exec setpriv --reuid "$3" --regid "$3" --groups "$2" sh -ec "$1"' sh "$1" "${GROUP:-65534}" "${AS:-65534}"
}

# Runs the script `check` on each state of the trace t, with no verdict reused.
EVERY_STATE='check t --no-reuse --jobs 2 --check'

on_every_state() {
    # shellcheck disable=SC2086
    powercut $EVERY_STATE 'sh -ex check'
}

record_files() {
    powercut record d -o t -- sh -c 'for i in 1 2; do echo $i >d/f$i; done'
}

# Records links of every kind to what is in real/, and writes a checker that writes through each.
link_every_way() {
    mkdir -p real/dir real/further real/sibling d/sub
    for file in file dir/log further/log sibling/log late; do echo real >"real/$file"; done
    ln -s "$WORK/real/further" real/dir/absolute
    ln -s ../further real/dir/relative
    ln -s "$WORK/d" real/dir/back
    ln -s dir real/alias
    ln -s "$WORK/real/dir" d/absolute
    ln -s ../../real/alias d/sub/relative
    ln -s sub/relative d/chain
    ln -s sub/../../real/file d/file
    ln -s .. d/sub/top
    ln -s sub/top/../real/sibling d/roundabout
    ln -s ../real/new d/dangling
    ln -s .. d/parent
    ln -s / d/root
    ln -s /dev/null d/null
    ln -s loop/../.. d/loop
    powercut record d -o t -- sh -c 'ln -s ../real/late d/late; echo a >d/f; rm d/late'
    cat >check <<'END'
echo >>runs
for file in d/absolute/log d/file d/absolute/absolute/log d/chain/../sibling/log; do
    test "$(cat $file)" = real
    echo changed >>$file
done
for file in d/sub/relative/log d/chain/relative/log d/roundabout/log d/parent/real/file d/root/$PWD/real/dir/log; do
    test "$(cat $file | xargs)" = "real changed"
done
test "$(cat real/file)" = real
test ! -e d/dangling
echo made >d/dangling
test "$(cat d/parent/real/new)" = made
test ! -L d/late || echo changed >d/late
echo state >d/absolute/back/mine
test "$(cat d/mine) $(cat d/parent/d/mine)" = "state state"
echo lost >d/null
test -c d/null
test ! -e d/loop
ln -s "$PWD/real/further" d/own
chmod 700 d/own/.
mv d/own/log d/own/moved
rm -r d/parent/real d/parent/runs
END
}

@test "a checker reads and writes through every kind of link, and changes nothing real" {
    link_every_way
    before=$(fingerprint real)
    on_every_state
    same "$(fingerprint real)" "$before"
    (($(wc -l <runs) >= $(sql 'SELECT states FROM campaigns')))
}

@test "nor does an ordinary user's, or one whose recovery is cut" {
    need_root
    link_every_way
    chown -hR 65534:65534 real && chmod 644 t
    before=$(fingerprint real)
    as_user "powercut $EVERY_STATE 'sh -ex check'"
    as_user "powercut check t --depth 2 --states 20 --check 'grep -qx real d/file && echo changed | tee d/file d/mine'"
    same "$(fingerprint real)" "$before"
}

# Sets $path to a few random steps, among names that random_links gives to things.
random_path() {
    local steps=(.. .. . a a b l1 l2 l3 f new d real)
    path=${steps[RANDOM % 13]}
    for ((step = RANDOM % 4; step > 0; step--)); do path+=/${steps[RANDOM % 13]}; done
}

random_links() {
    local places=({d,real}{,/a,/b,/a/a} .) place name
    mkdir -p "${places[@]}"
    for place in "${places[@]}"; do
        echo "$place" >"$place/f"
        for name in l1 l2 l3; do
            random_path
            if ((RANDOM % 3 == 0)); then path=$PWD/${places[RANDOM % 9]}/${path%%/*}; fi
            ln -s "$path" "$place/$name"
        done
    done
}

@test "among random links, a checker reads and writes what it would on the real files" {
    for seed in $(seq "${SEEDS:-4}"); do
        RANDOM=$seed
        mkdir -p "$WORK/$seed/world" && cd "$WORK/$seed/world"
        random_links
        # The script is also run for real, so it keeps to paths that end in this world or nowhere.
        perl -MCwd=abs_path -le 'for (@ARGV) {
            stat; print if $!{ELOOP} or index(abs_path($_) // "$ENV{PWD}/", "$ENV{PWD}/") == 0; $! = 0 }' \
            d{,/a,/b,/a/a}/l{1,2,3}{,/{.,a,l1,l2,l3}/{f,new,l1,l2,l3}} >../paths
        echo 'while read -r p; do if read -r old <$p; then echo $old; fi; echo $p >$p; done <../paths 2>&1' >../check
        powercut record d -o ../t -- touch d/recorded
        before=$(fingerprint .)
        powercut check ../t --db ../db --no-reuse --jobs 1 --check 'sh ../check >>../found; true'
        same "$(fingerprint .)" "$before"
        sh ../check >../expected || true
        [[ $(fingerprint .) != "$before" ]]
        head -n "$(wc -l <../expected)" ../found | diff ../expected -
        tail -n "$(wc -l <../expected)" ../found | diff ../expected -
    done
}

@test "readlink gives a link's true target, and a program that goes there changes nothing" {
    mkdir real && sqlite3 real/db 'CREATE TABLE t (n)' && cp real/db beside
    ln -s ../real/db d/db && ln -s "$WORK/real" d/dir && ln -s ../beside d/beside && ln -s .. d/parent
    ln -s /no/such/place d/far && ln -s ../v2 d/label
    record_files
    cat >check <<'END'
test "$(readlink d/db d/dir d/far d/label | xargs)" = "../real/db $PWD/real /no/such/place ../v2"
for db in d/db d/beside; do
    test "$(sqlite3 $db 'INSERT INTO t VALUES (1); SELECT count(*) FROM t')" = 1
done
rm d/parent/beside
sqlite3 d/beside 'CREATE TABLE t (n)'
touch "$(realpath d/dir)/new" "$(realpath d/parent)/new"
test -e d/dir/new
echo >>"$PWD/runs"
END
    before=$(fingerprint real)
    on_every_state
    same "$(fingerprint real)" "$before"
    cmp real/db beside
    [[ ! -e new && -s runs ]]
}

@test "a checker that resolves a dangling link itself does not create the real target" {
    ln -s ../db d/db && ln -s ../joined d/joined && ln -s "$WORK/no/such/place" d/far && ln -s ../lock d/lock
    ln -s ../v2 d/label
    record_files
    cat >check <<'END'
test "$(sqlite3 d/db 'CREATE TABLE t (n); SELECT count(*) FROM t')" = 0
echo mine >"d/$(readlink d/joined)"
mkdir -p "$(readlink d/far)"
mkdir "$(realpath d/lock)"
test ! -e lock
rmdir d/../"$(realpath --relative-to . d/lock)"
test -s d/db -a -s d/joined -a -d d/far
test "$(readlink d/label)" = ../v2
END
    on_every_state
    [[ ! -e db && ! -e joined && ! -e no && ! -e lock ]]
    run -2 powercut check t --check 'test "$(readlink d/label)" != ../v2 || touch v2'
    says "has created $WORK/v2"
}

@test "a large file behind a link reads the same, around what the checker writes" {
    head -c 3000000 /dev/urandom >real && ln -s ../real d/link && cp real expected
    edit='printf changed | dd of=$1 bs=1 seek=1500000 conv=notrunc; truncate -s 2000001 $1; truncate -s 2500000 $1'
    sh -c "$edit" sh expected
    record_files
    echo "cmp real d/link; set d/link; $edit; dd if=d/link iflag=direct bs=1M | cmp - expected" >check
    on_every_state
}

@test "a checker that is left reading links is ended all the same" {
    mkdir -p real/{1..40} && for i in {1..40}; do ln -s "../real/$i" "d/$i"; done
    record_files
    echo 'for i in 1 2 3 4; do setsid readlink d/* & done; sleep 0.003' >check
    on_every_state
}

@test "within a state that is the checker's root, links stay there" {
    need_root
    mkdir d/etc && echo inside >d/etc/passwd && ln -s /etc/passwd d/link
    record_files
    echo 'test "$(perl -e "chroot q(d); open F, q(/link); print <F>")" = inside' >check
    on_every_state
}

@test "campaigns share a directory that is gone, and the last removes it, even after kill -9" {
    record_files
    check='ls gone/d; touch $NAME.runs; until [ -e $NAME.go ]; do sleep 0.02; done; ls gone/d/.powercut-acks'
    NAME=a "$BUILD/powercut" check t --dir gone/d --db a.db --jobs 1 --check "$check" 3>&- &
    first=$!
    eventually test -e a.runs
    NAME=b "$BUILD/powercut" check t --dir gone/d --db b.db --jobs 1 --check "$check" 3>&- &
    second=$!
    eventually test -e b.runs
    touch a.go
    wait "$first"
    touch b.go
    wait "$second"
    [[ ! -e gone ]]

    NAME=c "$BUILD/powercut" check t --dir gone/d --check "$check" 3>&- &
    eventually test -e c.runs
    kill -9 $!
    eventually test ! -e gone
}

@test "a user needs no right to make the directory, and sees what lies beside it" {
    record_files
    chmod 644 t && mkdir locked && mkdir -m 700 closed && mkdir -m 777 locked/open && echo beside >locked/file
    for place in locked/a/b closed/d "/powercut-test-$$/d"; do
        as_user "powercut check t --dir $place --check 'ls $place && grep beside \$PWD/locked/file && echo >>locked/open/runs &&
            ! touch locked/new'"
        rm locked/open/runs
        [[ ! -e $place ]]
    done
}

@test "a signal ends a campaign whose launcher is stuck" {
    record_files
    "$BUILD/powercut" check t --jobs 1 --check 'ls d; kill -STOP $PPID; echo $PPID >launcher' 3>&- &
    campaign=$!
    eventually test -s launcher
    kill -TERM "$campaign"
    status=0 && wait "$campaign" || status=$?
    kill -CONT "$(cat launcher)"
    same "$status" 2
}

@test "no run meets a port, a closed connection or an IPC object that another left" {
    cc -o leave "$SOURCE/tests/e2e/subjects/leave.c"
    record_files
    for kind in listener connection segment semaphore queue posix-segment posix-queue; do
        echo "ls d; ./leave $kind $$; ! ./leave $kind $$" >check
        on_every_state
    done
    [[ ! -e /dev/shm/powercut-test-$$ ]]
    chmod 644 t
    echo "ls d; for kind in connection segment posix-segment posix-queue; do ./leave \$kind $$; done" >check
    as_user "powercut $EVERY_STATE 'sh -ex check' --db users.db"
}

@test "no run meets another's mount or network settings" {
    need_root
    cc -o leave "$SOURCE/tests/e2e/subjects/leave.c"
    record_files
    mkdir place
    echo 'ls d; test ! -e place/mine; mount -t tmpfs mine place; touch place/mine' >check
    on_every_state
    echo "ls d; ./leave mtu 0; ! ./leave mtu 0" >check
    # Only ever on a network of this test's own.
    unshare --net "$BUILD/powercut" check t --no-reuse --jobs 1 --check 'sh -ex check'
}

@test "root without CAP_NET_ADMIN, as in a container, gets a loopback too" {
    need_root
    cc -o leave "$SOURCE/tests/e2e/subjects/leave.c"
    record_files
    timeout 60 setpriv --bounding-set -net_admin powercut check t --no-reuse --check 'ls d && ./leave connection 0'
}

@test "directories in /dev/shm are real, also as the working directory" {
    shared=$(mktemp -d /dev/shm/powercut-test.XXXXXX)
    mkdir "$shared/d"
    powercut record "$shared/d" -o t -- touch "$shared/d/f"
    status=0
    (cd /dev/shm && powercut check "$WORK/t" --db "$WORK/powercut.db" \
        --check "touch ${shared##*/}/d/mine $shared/ran ${shared##*/}.ran") || status=$?
    left=$(cd "$shared" && find . | sort | xargs)
    rm -r "$shared" "$shared.ran"
    same "$status $left" "0 . ./d ./d/f ./ran"
}

@test "files of another owner or group are as usable to a user's checker as they were to the workload" {
    need_root
    for file in mine shared theirs; do echo old >d/$file; done
    chown 65534:100 d/mine && chown 0:100 d d/shared && chmod 2775 d && chmod 664 d/shared
    cat >check <<'END'
echo more >>d/mine
echo more >>d/shared
test "$(stat -c %a d d/mine d/shared | xargs)" = "2775 644 664"
grep old d/theirs
test ! -w d/theirs
mv d/theirs d/moved
END
    GROUP=100 as_user "powercut run d --check 'sh -ex check' -- touch d/new"
}

@test "and so they are in a trace that another user recorded" {
    need_root
    for file in private shared theirs; do echo old >d/$file; done
    chown 1:1 d d/private && chmod 700 d && chmod 600 d/private
    chown 0:100 d/shared && chown 0:101 d/theirs && chmod 664 d/shared d/theirs
    AS=1 GROUP=100 as_user 'powercut record d -o t -- touch d/new; chmod 644 t'
    echo 'echo more | tee -a d/private d/shared; test "$(stat -c %a d d/theirs | xargs)" = "700 464"; rm -f d/theirs' >check
    as_user "powercut check t --check 'sh -ex check'"
}

@test "and in one that root recorded, whom no mode stopped" {
    need_root
    echo old >d/f && chown -R 1234:1234 d && chmod 0 d/f d
    record_files
    chmod 644 t
    echo 'echo more >>d/f; grep old d/f; test "$(stat -c %a d/f)" = 0; test -w d/f; test ! -x d/f; rm d/f' >check
    as_user "powercut check t --check 'sh -ex check'"
}

@test "and in one of format 1, which does not say who recorded it" {
    need_root
    cp "$SOURCE/tests/fixtures/format-1.trace" t && chmod 644 t
    as_user "powercut check t --dir d --states 20 --check 'find d -type f -exec truncate -s 1 {} + && touch d/mine'"
}
