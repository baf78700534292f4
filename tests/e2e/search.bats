#!/usr/bin/env bats
# shellcheck disable=SC2016
load common

# The arguments of `planted run`.
plant() {
    truncate -s 8192 d/db d/journal
    powercut record d --discard -o t -- planted run "$@"
    CHECK="planted check $1"
}

@test "one slip among many transactions and their noise is found early, whatever the seed" {
    seed=0
    for slip in 'rename nrD!' 'objects oOaAu!' 'doublewrite waA!' 'doublewrite vWaA!' 'checkpoint wW!eWaA'; do
        plant "${slip% *}" 200 "${slip#* }" $((++seed)) noisy
        run -1 powercut check t --check "$CHECK" --states 150 --seed "$seed"
    done
}

@test "--losses is complete to its number, and goes no further" {
    powercut record d -o t -- sh -c 'for i in 1 2 3; do mkdir d/$i; done'
    local check='test -d d/1 -o -d d/2 -o ! -d d/3'
    run -0 powercut check t --losses 0 --check "$check"
    says "every prefix, not exhaustive"
    run -0 powercut check t --losses 1 --check "$check"
    says "complete to 1 loss, not exhaustive"
    run -1 powercut check t --losses 2 --check "$check"
    run -1 powercut check t --losses 9 --check "$check"
    run -0 powercut check t --losses 1 --states 5 --check "$check"
    same "$(sql 'SELECT states, exhaustive, complete_to FROM campaigns')" $'4,0,0\n7,0,1\n8,0,2\n8,1,9\n5,0,0'
    powercut report -o page.html
    grep -q 'complete to 2 losses' page.html
}

@test "a campaign whose budget is enough for every single loss checks them all" {
    powercut record d -o t -- sh -c 'for i in $(seq 12); do mkdir d/$i; done'
    for states in 79 78 12; do powercut check t --states "$states" --check 'ls d'; done
    same "$(sql 'SELECT states, complete_to FROM campaigns')" $'79,1\n78,0\n12,'
}

@test "--losses 1 takes in a new time that persists without its data" {
    echo old >d/source && echo old >d/target
    touch -d '1 hour ago' d/source && touch -d '1 minute ago' d/target
    powercut record d -o t -- sh -c 'for f in source target; do sleep 0.02; echo new 1<>d/$f; sync d/source; done'
    run -1 powercut check t --losses 1 --check 'test d/source -nt d/target || cmp -s d/source d/target'
}

@test "a write with too many tears is said to be left incomplete" {
    head -c 128K /dev/zero >d/f
    powercut record d -o t -- dd if=/dev/urandom of=d/f bs=128K count=1 conv=notrunc iflag=fullblock
    run -0 powercut check t --losses 1 --check 'test -f d/f'
    says "can tear in more than"
    same "$(sql 'SELECT states > 60, complete_to FROM campaigns')" 1,0
}

@test "--cuts keeps to its range, shrinking too, and claims nothing for the rest" {
    record_unsynced_files
    run -1 powercut check t --cuts 21-24 --states all --check "$CHECK"
    says "cuts 21 to 24: every state was checked"
    same "$(sql 'SELECT min(cut), max(cut) FROM outcomes')" 21,24
    same "$(sql 'SELECT exhaustive, complete_to FROM campaigns')" 0,
    for cuts in 5-2 x -3 '' 9999-; do
        run -2 powercut check t --cuts "$cuts" --check "$CHECK"
        says --cuts
    done
}

@test "--resume goes on to the new budget, and keeps its findings" {
    record_unsynced_files
    local check="echo >>runs; $CHECK"
    run -1 powercut check t --resume --states 60 --no-reuse --check "$check"
    says "so one begins"
    local finding states
    finding=$(sql 'SELECT id FROM findings')
    states=$(($(sql 'SELECT states FROM campaigns') + 10))
    : >runs
    run -1 powercut check t --resume --states "$states" --no-reuse --check "$check"
    (($(wc -l <runs) < 50))
    same "$(sql 'SELECT id FROM findings')" "$finding"
    same "$(sql "SELECT states >= $states, states = (SELECT count(DISTINCT digest) FROM outcomes),
        failed = (SELECT sum(states) FROM findings) FROM campaigns")" 1,1,1
}

@test "--resume reaches an exhaustive search, and one that fails leaves the campaign as it was" {
    powercut record d -o t -- mkdir d/{1..5}
    local check='ls d && test ! -e broken'
    powercut check t --states 9 --check "$check"
    touch broken
    run -2 powercut check t --resume --check "$check"
    same "$(sql 'SELECT states, (SELECT count(*) FROM outcomes) FROM campaigns')" 9,9
    rm broken
    powercut check t --resume --losses 1 --check "$check"
    same "$(sql 'SELECT states >= 16, complete_to FROM campaigns')" 1,1
    powercut check t --resume --check "$check"
    same "$(sql 'SELECT states, exhaustive FROM campaigns')" 32,1
}

@test "--time ends the shrinking too, and --resume finds the causes that are left" {
    record_unsynced_files
    local check="test ! -e slow || sleep 0.5; $CHECK"
    touch slow
    run -1 powercut check t --cuts 100- --time 4s --no-reuse --jobs 2 --check "$check"
    same "$(sql 'SELECT checker_runs < 28, (SELECT count(*) FROM findings) > 0 FROM campaigns')" 1,1
    rm slow
    run -1 powercut check t --resume --states 1 --check "$check"
    same "$(sql "SELECT count(*) FROM outcomes WHERE verdict = 'fail' AND finding IS NULL")" 0
}

# bats test_tags=slow
@test "a checker that hangs gets its whole timeout only a few times" {
    powercut record d -o t -- mkdir d/{1..4}
    run -1 powercut check t --jobs 1 --timeout 5s --check 'ls d; test -d d/1 -o ! -d d/4 || sleep 100'
    same "$(sql "SELECT count(*), sum(output LIKE '%an earlier run had hung%') >= 2 FROM outcomes WHERE verdict = 'fail'")" 4,1
    same "$(sql "SELECT kind, output LIKE '%after 5 s)%' FROM findings JOIN outcomes USING (id)")" timeout,1
}
