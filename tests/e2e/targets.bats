#!/usr/bin/env bats
# shellcheck disable=SC2016
load common

# A counter in the file n. `save` is the body of the function that stores $1.
counter() {
    cat >t.yaml <<END
prelude: |
  save() { $1; }
setup: echo 0 >n
steps: [save 1, save 2]
${2:-dump: cat n}
END
}

SAFE='echo $1 >new; sync new; mv new n; sync .'
NO_DIRECTORY_SYNC='echo $1 >new; sync new; mv new n'
NO_DATA_SYNC='echo $1 >new; mv new n; sync .'

kinds() {
    sql 'SELECT DISTINCT kind FROM findings ORDER BY 1' | xargs
}

first_finding() {
    sql 'SELECT min(id) FROM findings'
}

# The file is on standard input.
refuses() {
    cat >t.yaml
    run -2 powercut test t.yaml "${@:2}"
    says "$1"
}

# It refuses to start on an empty n, and serves through $TMPDIR.
server() {
    cat >t.yaml <<END
setup: echo 0 >n
serve: |
  test -s n || { echo 'fatal: n is empty'; $1; }
  sleep 0.05; touch \$TMPDIR/up; exec sleep 600
ready: test -e \$TMPDIR/up
steps:
  - echo 1 >new; mv new n; sync .
dump: cat n
END
}

@test "a program that keeps its promise passes, exhaustively" {
    counter "$SAFE"
    run -0 powercut test t.yaml
    same "$(sql 'SELECT workload, failed, exhaustive, states > 10 FROM campaigns')" t,0,1,1
}

@test "a return to an earlier step is a lost commit, with a diff, and repeats from the results alone" {
    counter "$NO_DIRECTORY_SYNC"
    run -1 powercut test t.yaml
    same "$(kinds)" lost-commit
    rm t.yaml
    run -1 powercut repro "$(first_finding)"
    says 'dump: cat n'
    says 'went back before a finished step: its data is as '
    local diff=$'against the dump after step ([123]) \\(save .\\):\n- ([123])\n\\+ ([012])'
    [[ $output =~ $diff ]]
    ((BASH_REMATCH[1] == BASH_REMATCH[2] && BASH_REMATCH[3] < BASH_REMATCH[2]))
    XDG_STATE_HOME=$WORK/other run -2 powercut repro "$(first_finding)" </dev/null
    says --trust
}

@test "data that never was is corrupt, and a dump that fails is no recovery" {
    counter "$NO_DATA_SYNC"
    run -1 powercut test t.yaml
    same "$(kinds)" corrupt
    run -0 powercut show "$(first_finding)"
    says 'data that never was'
    rm powercut.db
    counter "$NO_DATA_SYNC" "dump: grep -a '^[0-9]' n"
    run -1 powercut test t.yaml
    same "$(kinds)" no-recovery
}

@test "a weaker promise allows more, and not everything" {
    counter "$NO_DIRECTORY_SYNC" $'dump: cat n\npromise: prefix'
    run -0 powercut test t.yaml
    counter "$NO_DATA_SYNC" $'dump: cat n\npromise: prefix'
    run -1 powercut test t.yaml
    counter "$NO_DATA_SYNC" $'dump: cat n\npromise: opens'
    run -0 powercut test t.yaml
    counter "$NO_DATA_SYNC" $'dump: test -s n\npromise: opens'
    run -1 powercut test t.yaml
}

@test "a dump may fail until the first step has made the data, and no longer" {
    printf 'steps: ["echo 1 >new; sync new; mv new n; sync ."]\ndump: cat n\n' >t.yaml
    run -0 powercut test t.yaml
    sed -i 's/; sync \.//' t.yaml
    run -1 powercut test t.yaml
}

@test "a difference far into a long dump counts" {
    counter "$NO_DIRECTORY_SYNC" 'dump: seq 100000; cat n'
    run -1 powercut test t.yaml --states 20
    same "$(kinds)" lost-commit
}

@test "a check reads the numbers of the finished steps, or the steps' own acks" {
    local check='check: test "$(cat n)" -ge "$(tail -n 1 "$POWERCUT_ACKS" | grep . || echo 0)"'
    counter "$SAFE" "$check"
    run -0 powercut test t.yaml
    counter "$NO_DIRECTORY_SYNC" "$check"
    run -1 powercut test t.yaml
    same "$(kinds)" checker
    counter "$NO_DIRECTORY_SYNC"'; echo 0 >>"$POWERCUT_ACKS"' "$check"
    run -0 powercut test t.yaml
}

@test "a repair runs first, whatever its status, and can be cut itself" {
    printf '%s\n' 'setup: echo 0 | tee n >old' 'dump: cat n' \
        'steps: [touch dirty; sync .; echo 1 >n; sync n; rm dirty; sync .]' >t.yaml
    run -1 powercut test t.yaml
    echo 'repair: test -e dirty && mv old n; false' >>t.yaml
    run -0 powercut test t.yaml
    sed -i '$s/mv old n/rm dirty \&\& cp old n/' t.yaml
    run -1 powercut test t.yaml --depth 2 --states 60 --db deep.db
    run -1 powercut repro --db deep.db "$(sql --db deep.db 'SELECT min(id) FROM findings')"
}

@test "a server that dies, or is never ready, is no recovery, with the end of its log" {
    server 'exit 3'
    run -1 powercut test t.yaml
    run -1 powercut repro "$(sql "SELECT id FROM findings WHERE kind = 'no-recovery'")"
    says 'the server exited with status 3 before it was ready'
    says 'fatal: n is empty'
    server 'sleep 600'
    run -1 powercut test t.yaml --timeout 1s --db hang.db --model ext4
    same "$(sql --db hang.db "SELECT count(*) > 0 FROM outcomes WHERE output LIKE '%not ready within 1 s%n is empty%'")" 1
}

# bats test_tags=slow
@test "a dump that hangs gets its whole timeout only a few times" {
    printf '%s\n' 'promise: opens' 'steps: [mkdir 1 2 3 4]' 'dump: ls; test -d 1 -o ! -d 4 || sleep 600' >t.yaml
    run -1 powercut test t.yaml --jobs 1 --timeout 3s
    same "$(sql "SELECT count(*), sum(output LIKE '%within 3 s%') <= 2 FROM outcomes WHERE verdict = 'fail'")" 8,1
    same "$(sql "SELECT kind, output LIKE '%within 3 s%' FROM findings JOIN outcomes USING (id)")" no-recovery,1
}

@test "what a dying server prints after its first error is no part of the symptom" {
    server 'echo going down; echo "error: $(tr -dc a-z </dev/urandom | head -c 6) stopped"; exit 3'
    run -1 powercut test t.yaml
    [[ $output != *'Starting again'* ]]
    same "$(sql "SELECT DISTINCT symptom FROM findings WHERE kind = 'no-recovery'")" 'no-recovery: fatal: * is empty'
}

@test "a reply that comes before the sync is a lost commit" {
    cat >t.yaml <<'END'
setup: echo 0 >n
serve: |
  mkfifo $TMPDIR/in $TMPDIR/out && touch $TMPDIR/up
  while read -r n <$TMPDIR/in; do echo $n 1<>n; echo >$TMPDIR/out; sync n; done
ready: test -e $TMPDIR/up
prelude: put() { echo $1 >$TMPDIR/in; read -r _ <$TMPDIR/out; }
steps: [put 1, put 2, put 3]
dump: cat n
END
    run -1 powercut test t.yaml
    same "$(kinds)" lost-commit
}

@test "a server that mostly waits gets more jobs than there are cores" {
    server 'exit 3'
    sed -i 's/sleep 0.05/sleep 0.4/' t.yaml
    run -0 --separate-stderr powercut test t.yaml --model process --format json
    (($(jq '.[0].jobs' <<<"$output") > $(nproc)))
}

@test "commands get their own TMPDIR and network, and the file's directory" {
    mkdir 'sub dir'
    echo 7 >'sub dir/seven'
    cat >'sub dir/t.yaml' <<END
steps:
  - test -z "\$(ls -A \$TMPDIR)" && test "\$(readlink /proc/self/ns/net)" != '$(readlink /proc/self/ns/net)'
  - cp "\$POWERCUT_HERE/seven" new; sync new; mv new n; sync .
dump: mkdir \$TMPDIR/mine && if test -e n; then cat n; fi
END
    run -0 powercut test 'sub dir/t.yaml'
}

@test "root runs the commands as the file's user" {
    need_root
    counter "$SAFE" $'dump: test $(id -un) = nobody && test -O n && cat n >/dev/stdout\nuser: nobody'
    run -0 powercut test t.yaml
    refuses "t.yaml:3: there is no user 'nobody-at-all'" <<<$'steps: [a]\ndump: b\nuser: nobody-at-all'
}

@test "a mistake in the file is told with its line" {
    refuses "t.yaml:2: there is no key 'stpes'; did you mean 'steps'?" <<<$'dump: a\nstpes: [b]'
    refuses "t.yaml:3: there is no promise 'durabel'; did you mean 'durable'?" <<<$'dump: a\nsteps: [b]\npromise: durabel'
    refuses 't.yaml:3: `dump` is on line 1 already' <<<$'dump: a\nsteps: [b]\ndump: c'
    refuses 't.yaml:3: a step must be one text' <<<$'dump: a\nsteps:\n  - echo a: b'
    refuses 't.yaml:3: YAML takes a ! for a tag' <<<$'dump: a\nsteps:\n  - ! false'
    refuses 't.yaml:3: this is not YAML' <<<$'dump: a\nsteps:\n\t- b'
    refuses 't.yaml:2: `dump` is empty' <<<$'steps: [a]\ndump:'
    refuses 't.yaml:1: it needs `steps`' <<<'dump: a'
    refuses 't.yaml:1: it needs either `dump` or `check`' <<<'steps: [a]'
    refuses 't.yaml:3: it needs either' <<<$'steps: [a]\ndump: b\ncheck: c'
    refuses 't.yaml:3: `promise` is about the dump' <<<$'steps: [a]\ncheck: b\npromise: opens'
    refuses 't.yaml:3: there is `ready`, but no `serve`' <<<$'steps: [a]\ndump: b\nready: c'
    refuses 't.yaml:4: a second document' <<<$'steps: [a]\ndump: b\n---\nsteps: [c]'
    refuses 't.yaml:1: a target file has keys' </dev/null
    refuses 't.yaml:1: the brackets are nested too deeply' < <(printf '[%.0s' {1..50000})
    refuses 't.yaml:1: `dump` is longer than' < <(printf 'dump: %020000d' 0)
    refuses 't.yaml:1: `dump` has a NUL' <<<'dump: "a\0b"'
    refuses 'save the file as plain UTF-8' <<<$'steps: [a]\ndump: echo \xe9 b'
    refuses 't.yaml:3: it needs no-such-program' <<<$'steps: [a]\ndump: b\nneeds: [sh, no-such-program]'
    run -2 powercut test /dev/zero
    says 'is no target file'
}

@test "a command that goes wrong with no crash is a mistake, told with its line" {
    local rest=$'steps:\n  - echo 1 >n\ndump: cat n'
    refuses $'t.yaml:3: step 2 exited with status 4\nwhy' <<<$'steps:\n  - echo 1 >n\n  - echo why; exit 4\ndump: cat n'
    refuses 't.yaml:1: the setup exited with status 1' <<<$'setup: false\n'"$rest"
    refuses 't.yaml:1: the repair exited with status 127' <<<$'repair: no-such-program\n'"$rest"
    refuses 't.yaml:2: the server was not ready within 0.3 s' --timeout 300ms <<<$'serve: sleep 600\nready: false\n'"$rest"
    refuses 't.yaml:2: `ready` cannot be run' <<<$'serve: sleep 600\nready: no-such-program\n'"$rest"
    refuses 't.yaml:1: a server must stay in the foreground' <<<$'serve: sleep 600 &\nready: false\n'"$rest"
    refuses 't.yaml:1: the server was killed by SIGKILL during step 1' \
        <<<$'serve: echo $$ >pid; exec sleep 600\nready: test -s pid\nsteps: [kill -9 $(cat pid); sleep 600]\ndump: ls'
    refuses 't.yaml:2: after step 1, with no crash, the dump exited' <<<$'steps: [touch m]\ndump: cat n'
    refuses 't.yaml:2: the dump differs between two runs on one state;' <<<$'steps: [touch n]\ndump: ls; date +%N'
    refuses 't.yaml:2: no step changes the dump' <<<$'steps: [touch n]\ndump: echo same'
    refuses 't.yaml:2: the dump prints more than' <<<$'steps: [touch n]\ndump: cat /dev/zero'
    refuses 't.yaml:2: on the final state, with nothing lost, the check' <<<$'steps: [touch n]\ncheck: false'
    refuses 'the steps must write nothing to $POWERCUT_ACKS' <<<$'steps: [touch n; echo step 1 >>$POWERCUT_ACKS]\ndump: ls'
    refuses 't.yaml:3: the dump differs between two runs on one state, with only a clean restart' \
        <<<$'serve: sleep 600\nsteps: [touch n $TMPDIR/cached]\ndump: ls $TMPDIR'
    refuses 'never looked at the crash state' <<<$'steps: [touch n]\ndump: true\npromise: opens'
}

@test "a file saved on Windows, or pasted from a page, works like a clean one" {
    counter "$NO_DIRECTORY_SYNC"
    { printf '\xef\xbb\xbf' && sed 's/$/\r/; s/^steps/Steps/' t.yaml; } >bom.yaml
    iconv -f UTF-8 -t UTF-16LE bom.yaml >wide.yaml
    sed $'s/ /\xc2\xa0/g' t.yaml >pasted.yaml
    run -1 powercut test t.yaml bom.yaml wide.yaml pasted.yaml
    same "$(sql 'SELECT count(*), count(DISTINCT states), count(DISTINCT failed) FROM campaigns')" 4,1,1
}

@test "the catalogue lists every file, and runs by name" {
    same "$(powercut test --list --format json | jq -r '.[] | select(.about) | .target + ".yaml"' | sort)" \
        "$(cd "$SOURCE/targets" && printf '%s\n' *.yaml | sort)"
    run -2 powercut test sqlight
    says "did you mean 'sqlite'?"
    run -0 powercut test SQLite --model ext4 --states 60
}

@test "the catalogue finds git's lost commit, and nothing in dpkg" {
    need git command -v git
    run -1 powercut test git --model ext4 --states 40
    same "$(sql "SELECT DISTINCT kind, summary LIKE 'lost rename %refs/heads/main%' FROM findings")" lost-commit,1
    need dpkg command -v dpkg
    run -0 powercut test dpkg --model ext4 --states 12
}

@test "an interrupt or a kill leaves no server running" {
    export TMPDIR=$WORK/d
    printf '%s\n' 'serve: echo $$ >$POWERCUT_HERE/pid; exec sleep 600' 'steps: [sleep 600]' 'dump: ls' >t.yaml
    for signal in KILL TERM; do
        rm -f pid
        "$BUILD/powercut" test t.yaml 3>&- &
        eventually test -s pid
        kill -$signal $!
        if wait $!; then return 1; fi
        eventually test ! -e "/proc/$(cat pid)"
    done
    same "$(ls d)" ''
}

@test "--native finds a loss on real ext4, and none where the program syncs" {
    need_root
    need "loop devices" test -w /dev/loop-control
    counter "$SAFE" 'dump: cat n'
    sed -i 's/^setup: /&findmnt -T . -t ext4 -o SOURCE | grep loop \&\& /' t.yaml
    run -0 powercut test t.yaml --native ext4 --states 16
    counter "$NO_DIRECTORY_SYNC"
    run -1 powercut test t.yaml --native ext4 --states 16
    same "$(sql 'SELECT DISTINCT model, kind, confirmed FROM findings JOIN campaigns c ON c.id = campaign')" \
        native-ext4,lost-commit,1
    run -1 powercut repro "$(first_finding)"
    says 'went back'
    run -0 powercut show "$(first_finding)"
    says 'all that ext4 had not yet written to the disk'
    for filesystem in xfs btrfs; do
        grep -qw $filesystem /proc/filesystems || continue
        run -1 powercut test t.yaml --native $filesystem --states 12 --db $filesystem.db
        says "$filesystem, confirmed"
    done
    run -2 powercut test t.yaml --native zfs
    says 'is not ext4, xfs or btrfs'
    run -2 powercut test t.yaml --native ext4 --model xfs
    says 'takes no --model'
    run -2 powercut test t.yaml --model native-ext4
    says 'test --native ext4'
}
