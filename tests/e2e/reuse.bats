# Verdicts that are reused, because the checker would read the same.
# shellcheck disable=SC2016
load common

# Files with data, for random_calls to change.
record_random_calls() {
    rm -rf d && mkdir -p d/d
    for name in a b d/a; do seq 9000 >"d/$name"; done
    powercut record d -o t -- sh -c "setfattr -n user.a -v 1 d/a; random_calls $1 90 d; setfattr -n user.a -v 2 d/b d/d; true" >/dev/null 2>&1
}

# Runs a campaign with reuse and one without. Every state must have one verdict and one output.
agrees() {
    rm -f powercut.db
    powercut check t --jobs 1 "$@" >/dev/null || (($? == 1))
    powercut check t --jobs 1 "$@" --no-reuse >/dev/null || (($? == 1))
    same "$(sql 'SELECT count(*) FROM (SELECT 1 FROM outcomes GROUP BY digest, verdict, output HAVING count(*) != 2)')" 0
}

runs() {
    sql 'SELECT checker_runs FROM campaigns WHERE id = 1'
}

@test "reuse changes no verdict and no output, in whatever way a checker reads" {
    for seed in ${SEEDS:-1 2 3 4 5 6 7}; do
        echo "seed $seed"
        record_random_calls "$seed"
        agrees --states 60 --check "exec random_reads $seed d . a a b b d d/a"
        (($(runs) < 60))
    done
}

# Eight blocks of one file, each overwritten with no sync.
record_overwrites() {
    head -c 32768 /dev/zero >d/f
    powercut record d -o t -- sh -c 'for i in 0 1 2 3 4 5 6 7; do
        echo x | dd of=d/f bs=4096 seek=$i conv=notrunc status=none; done'
}

@test "readahead and times that no program asked for do not count as read" {
    record_overwrites
    powercut check t --jobs 1 --states all --check 'dd if=d/f bs=1 count=1 status=none | od'
    same "$(sql 'SELECT states, exhaustive FROM campaigns')" 256,1
    same "$(sql 'SELECT count(*) FROM outcomes GROUP BY output' | xargs)" "128 128"
    (($(runs) <= 4))
}

@test "a directory's times count as read only if it is the end of a stat" {
    echo old >d/kept
    powercut record d -o t -- touch d/{1..4}
    powercut check t --jobs 1 --states all --check 'test -s d/kept && ! test -f d/absent'
    same "$(sql 'SELECT states, exhaustive, checker_runs <= 2 FROM campaigns')" 16,1,1
    agrees --states all --check 'stat -c %y d; test -s d/kept'
    (($(runs) >= 4))
}

@test "a checker that looks at times in some states alone fails in the same ones" {
    echo source >d/in && echo stale >d/out && touch -d 2001-01-01 d/out && touch -d 2002-01-01 d/in
    powercut record d -o t -- sh -c 'mkdir d/busy; touch d/out; echo fresh | dd of=d/out conv=notrunc,fsync status=none; rmdir d/busy; sync d'
    agrees --states all --check 'read -r word <d/out; [ "$word" = fresh ] || ! [ -d d/busy ] || ! [ d/out -nt d/in ]'
    same "$(sql 'SELECT DISTINCT failed, exhaustive FROM campaigns')" 1,1
}

@test "states that one run answers for cost one run at any number of jobs" {
    record_overwrites
    powercut check t --jobs 8 --states all --check 'dd if=d/f bs=1 count=1 status=none | od; sleep 0.05'
    same "$(sql 'SELECT states, checker_runs <= 4 FROM campaigns')" 256,1
}

@test "a file that the checker removes or empties does not count as read" {
    powercut record d -o t -- sh -c 'for i in 1 2 3; do seq 2000 >>d/tmp; seq 2000 >>d/log; done'
    agrees --states 100 --check 'unlink d/tmp 2>&-; echo new >d/log; cat d/log'
    (($(runs) <= 20))
}

@test "reads that bypass the page cache or the check of a cached status count too" {
    record_overwrites
    agrees --losses 0 --check 'dd if=d/f bs=8k count=1 iflag=direct status=none | cksum'
    same "$(sql 'SELECT count(DISTINCT output) FROM outcomes')" 3
    (($(runs) <= 4))
    agrees --losses 0 --check ': <d/f; stat --cached=always -c %y d/f'
}
