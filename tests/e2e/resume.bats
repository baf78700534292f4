# --resume where the trace is not simply given again. search.bats has the plain case.
# shellcheck disable=SC2016
load common

is_consistent() {
    same "$(sql 'SELECT count(*), states = (SELECT count(*) FROM (SELECT DISTINCT digest, symptom FROM outcomes)),
        states = (SELECT count(*) FROM outcomes) FROM campaigns')" 1,1,1
}

@test "run goes on without its workload, but not in another directory" {
    local command=(--check 'ls "$POWERCUT_DIR"' -- sh -c 'echo >>recordings; cd "$POWERCUT_DIR"; mkdir 1 2 3 4')
    powercut run d --states 6 "${command[@]}"
    run -0 powercut run d --resume "${command[@]}"
    says "recorded for campaign 1"
    same "$(sql 'SELECT states, exhaustive FROM campaigns') $(wc -l <recordings)" "16,1 1"
    is_consistent
    mkdir other
    powercut run other --resume "${command[@]}"
    same "$(sql 'SELECT count(*) FROM campaigns') $(wc -l <recordings)" "2 2"
}

@test "test goes on with its own recording and dumps, unless they are somebody else's" {
    printf '%s\n' 'steps: ["date +%N >n; mkdir 1 2 3; sync n ."]' 'dump: ls >&2; test ! -d 3 || cat n 2>&1 || true' 'promise: durable' >t.yaml
    powercut test t.yaml --states 2 --model process
    XDG_STATE_HOME=$PWD/stranger run -2 powercut test t.yaml --resume --model process
    says "not trusted"
    powercut test t.yaml --resume --model process
    same "$(sql 'SELECT states > 2, exhaustive, failed FROM campaigns')" 1,1,0
    is_consistent
}

@test "with --depth 2 it ends with the states and the findings of one whole campaign" {
    echo old >d/f
    powercut record d -o t -- mkdir d/1 d/2
    # Its recovery from 2 without 1 rewrites f in place.
    local check='test -s d/f && mkdir -p d/seen && { test -d d/1 -o ! -d d/2 || echo new >d/f; }'
    run -1 powercut check t --depth 2 --states all --check "$check" --db whole.db
    powercut check t --depth 2 --states 5 --check "$check"
    same "$(sql 'SELECT count(*) > 0 FROM outcome_row WHERE parent')" 1
    run -1 powercut check t --depth 2 --states all --check "$check" --resume
    for query in 'SELECT digest, verdict FROM outcomes ORDER BY 1, 2' 'SELECT symptom FROM findings' 'SELECT exhaustive FROM campaigns'; do
        same "$(sql "$query")" "$(sql "$query" --db whole.db)"
    done
    is_consistent
    run -1 powercut repro "$(sql 'SELECT min(id) FROM findings')"
    run -2 powercut check t --depth 3 --resume --check "$check"
    says "no --depth above 2"
}

@test "ablate goes on with each group's campaign" {
    powercut record d -o t -- sh -c 'mkdir d/1 d/2 d/3; sync d; mkdir d/4'
    powercut ablate t --states 3 --check 'ls d'
    run -0 powercut ablate t --resume --check 'ls d'
    says "(exhaustive)"
    is_consistent
}

@test "a kernel model adds states up to the new budget" {
    need_root
    need "loop devices" test -w /dev/loop-control
    powercut record d -o t -- sh -c 'for i in 1 2 3 4 5 6; do echo $i >d/f$i; sync d/f$i; done'
    powercut check t --model kernel-ext4 --states 3 --check 'ls d'
    powercut check t --model kernel-ext4 --states 6 --check 'ls d' --resume
    same "$(sql 'SELECT states FROM campaigns')" 6
    is_consistent
}
