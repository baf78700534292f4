#!/usr/bin/env bats
# Unmodified programs, with known right verdicts under posix.
# shellcheck disable=SC2016
load common

sqlite_inserts() {
    sqlite3 d/db "PRAGMA journal_mode = $1; CREATE TABLE t (n)"
    powercut run d --check 'test "$(sqlite3 d/db "PRAGMA integrity_check")" = ok &&
            test "$(sqlite3 d/db "SELECT count(*) FROM t")" -ge "$(wc -l <"$POWERCUT_ACKS")"' --states 400 \
        -- sh -c 'for n in 1 2 3 4; do
            sqlite3 d/db "PRAGMA synchronous = $1; INSERT INTO t VALUES ($n)" && echo $n >>"$POWERCUT_ACKS"
        done' sh "$2"
}

gzip_file() {
    seq 9000 | tee original >d/f
    powercut run d --states all --check 'cmp d/f original || gzip -dc d/f.gz | cmp - original' -- gzip "$@" d/f
}

# bats test_tags=slow
@test "sqlite3 in DELETE mode loses an acknowledged insert with synchronous=FULL" {
    run -1 sqlite_inserts DELETE FULL
    same "$(sql 'SELECT op, path FROM lost JOIN findings ON id = outcome')" unlink,db-journal
}

# bats test_tags=slow
@test "sqlite3 in DELETE mode keeps it with synchronous=EXTRA" {
    sqlite_inserts DELETE EXTRA
}

# bats test_tags=slow
@test "sqlite3 in WAL mode keeps it with synchronous=FULL" {
    sqlite_inserts WAL FULL
}

# bats test_tags=slow
@test "gzip can lose both files" {
    run -1 gzip_file
    same "$(sql 'SELECT DISTINCT op FROM lost JOIN findings ON id = outcome ORDER BY op')" $'create\nwrite'
}

@test "gzip --synchronous cannot" {
    run -0 gzip_file --synchronous
    same "$(sql 'SELECT exhaustive FROM campaigns')" 1
}

@test "replacing a file with all its syncs raises no alarm, even under strict" {
    seq 1 3000 >d/f
    powercut run d --model process,posix,strict --states all \
        --check 'v=$(head -1 d/f) && seq $v 3000 | cmp - d/f && test $v -gt "$(wc -l <"$POWERCUT_ACKS")"' \
        -- sh -c 'for v in 2 3; do seq $v 3000 >d/tmp; sync d/tmp; mv d/tmp d/f; sync d/f d; echo $v >>"$POWERCUT_ACKS"; done'
}

@test "a copy followed by sync, and a log written with O_DSYNC, raise no alarm" {
    mkdir -p source/sub && seq 5000 >source/sub/a && ln -s sub/a source/link && touch d/log
    powercut run d --check '! grep -q copied "$POWERCUT_ACKS" || { diff -r source d/copy && cmp source/sub/a d/log; }' \
        -- sh -c 'cp -r source d/copy; sync -f d; dd if=source/sub/a of=d/log bs=5000 oflag=dsync; echo copied >>"$POWERCUT_ACKS"'
}

@test "git, told to sync, never leaves a half-written object" {
    git init -q d
    seq 5000 >d/file
    powercut run d --states 200 --check 'git -C d fsck --no-dangling' \
        -- git -C d -c core.fsync=all hash-object -w file
}
