#!/usr/bin/env bats
# A finding is real, keeps its symptom, and is ranked by its harm.
# shellcheck disable=SC2016,SC2153
load common

SAVE='echo new >d/f; echo saved >>"$POWERCUT_ACKS"'
SILENT='v=$(cat d/f); test "$v" = new || { ! test -s "$POWERCUT_ACKS" && test "$v" = old; }'

ranked() {
    sql "SELECT $1 FROM findings JOIN triage ON finding = id ORDER BY place"
}

record_correct_updates() {
    echo 0 >d/cur
    powercut record d -o t -- sh -c 'for i in $(seq 10); do echo $i >d/tmp; sync d/tmp; mv d/tmp d/cur; sync d; done'
}

# bats test_tags=slow
@test "every finding reproduces with its symptom, and every failing state lies under one with its own" {
    # Each names its complaint in the last word of its output, amid names and numbers.
    checkers=(
        'for n in $(cat "$POWERCUT_ACKS"); do
            test -e d/$n || { echo "$n (of $(ls d | wc -l)) at $(date +%N): gone"; exit 1; }
            test -s d/$n || { echo "d/$n: empty"; exit 1; }
            grep -q end d/$n || { echo "$n has $(wc -c <d/$n) bytes: torn"; exit 3; }
        done; ls d'
        'ls d >/dev/null; for n in $(cat "$POWERCUT_ACKS"); do grep -qs end d/$n || exit; done'
        'for f in $(find d -type f ! -name "*.new"); do grep -q end $f || { echo unfinished; exit 1; }; done'
    )
    for seed in ${SEEDS:-1 2 3}; do
        RANDOM=$seed
        script=
        for _ in 1 2 3 4 5; do
            pool=(alpha beta gamma delta 17)
            name=${pool[RANDOM % 5]}
            write="{ seq $((RANDOM % 1500)); echo end; }"
            saves=("$write >d/$name" "$write >d/$name; sync d/$name" "$write >d/$name.new; mv d/$name.new d/$name; sync d"
                "$write >d/$name.new; sync d/$name.new; mv d/$name.new d/$name")
            script+="${saves[RANDOM % 4]}; echo $name >>\"\$POWERCUT_ACKS\"; "
        done
        powercut record d --discard -o t -- sh -c "$script"
        models=(posix ext4 btrfs)
        for check in "${checkers[@]}"; do
            run powercut check t --check "$check" --states 80 --seed "$seed" --model "${models[seed % 3]}"
            ((status < 2))
        done
    done
    (($(sql 'SELECT count(DISTINCT symptom) FROM findings') >= 5))
    same "$(sql "SELECT count(*) FROM outcomes AS o LEFT JOIN findings AS f ON f.id = finding
        WHERE verdict = 'fail' AND (f.id IS NULL OR f.symptom != o.symptom OR f.campaign != o.campaign)")" 0
    # Folding neither splits one complaint nor joins two.
    complaints="SELECT DISTINCT symptom, substr(output, -6) AS complaint FROM outcomes WHERE verdict = 'fail'"
    same "$(sql "SELECT count(*) - count(DISTINCT symptom), count(*) - count(DISTINCT complaint) FROM ($complaints)")" 0,0
    while read -r id symptom; do
        run -1 powercut repro "$id" </dev/null
        says "fails again: checker ($symptom)"
    done < <(powercut query --format json 'SELECT * FROM findings' | jq -r '.[] | "\(.id) \(.symptom)"')
}

@test "two bugs in one file are two findings, worst first, even if the checker says nothing" {
    echo old >d/f
    run -1 powercut run d --check "$SILENT" -- sh -c "$SAVE"
    same "$(ranked 'harm, summary')" 'damaged,"lost write f, 4 bytes at 0"
before-acks,"cut after truncate f to 0 bytes, with nothing lost"'
    [[ $output =~ damaged.*ext4,xfs,btrfs.*exit\ 1.*before-acks ]]
}

@test "lost data ranks above a store that will not open, and that above a failure before any ack" {
    echo old >d/config && echo old >d/version && touch d/log
    run -1 powercut run d --check 'test -s d/version || { echo no version; exit 1; }
        test -s d/config || { echo will not start; exit 1; }
        ! test -s "$POWERCUT_ACKS" || test -s d/log || { echo data is gone; exit 1; }' \
        -- sh -c 'echo 2 >d/version; sync d/version; echo row >>d/log; echo ok >>"$POWERCUT_ACKS"; echo new >d/config'
    same "$(ranked 'harm, symptom')" $'lost,exit 1: data is gone\nunusable,exit 1: will not start\nbefore-acks,exit 1: no *'
}

@test "one bug over many files is one finding, whatever they are called and wherever they are" {
    for name in {a..f}{a..e}; do mkdir "d/in$name" && names+=("in$name/my $name.$name"); done
    run -1 powercut run d --states 150 --check 'ls d >/dev/null; while read -r n; do
            test -s "d/$n" || { echo "\"$n\" is lost"; exit 1; }; done <"$POWERCUT_ACKS"' \
        -- sh -c 'for n; do echo x >"d/$n"; sync "d/${n%/*}"; echo "$n" >>"$POWERCUT_ACKS"; done' sh "${names[@]}"
    same "$(ranked symptom)" '"exit 1: ""*"" is lost"'
}

@test "the filesystems of a finding are those that allow it" {
    run -1 powercut run d --check 'ls d; ! test -s "$POWERCUT_ACKS" || test -e d/f' \
        -- sh -c 'echo a >d/f; sync d/f; echo ok >>"$POWERCUT_ACKS"'
    [[ $output =~ none\ +lost\ create\ f ]]
}

@test "checkers that disturb each other are run one at a time, and invent nothing" {
    record_correct_updates
    # A run fails if another has been under way, and the early ones wait until there is another.
    run -0 powercut check t --jobs 4 --model posix,ext4 --check 'test -s d/cur || exit; touch busy.$$; trap "rm busy.$$" EXIT
        test -e first || { touch first; exit; }
        until test -e met; do test $(ls busy.* | wc -l) = 1 || { touch met; exit 1; }; sleep 0.01; done'
    same "$(grep -c 'disturb each other.*one job' <<<"$output")" 1
    same "$(sql 'SELECT id, failed, exhaustive FROM campaigns')" $'1,0,1\n2,0,1'
}

@test "a checker that is not repeatable even alone is an error, and leaves no finding" {
    record_correct_updates
    run -2 powercut check t --jobs 1 --no-reuse --check 'cat d/*; echo >>runs; test $(wc -l <runs) != 5'
    says "not repeatable"
    run -2 powercut check t --check 'mkdir scratch && cp d/cur scratch'
    says "the final state passed, and later"
    same "$(sql 'SELECT count(*) FROM outcomes')" 0
}

@test "output that differs from run to run does not hide a failure that repeats" {
    echo old >d/f
    run -1 powercut run d --jobs 1 --check 'test -s d/f || { tr -dc g-z </dev/urandom | head -c 20; echo; echo is empty; exit 1; }' \
        -- sh -c 'echo new >d/f'
    says "differs from run to run"
    same "$(ranked symptom)" "exit 1: is empty (last line)"
    run -1 powercut repro "$(ranked id)"
    says "fails again"
}

@test "a line that comes and goes is learnt as noise, and makes no finding of its own" {
    record_unsynced_files
    run -1 powercut check t --jobs 1 --states 60 --check 'echo >>runs; test $(($(wc -l <runs) % 5)) != 0 || echo "error: peer went away"
        ('"$CHECK"') || { echo data is gone; exit 1; }; ls d'
    same "$(ranked symptom)" "exit 1: data is gone"
    same "$(sql "SELECT DISTINCT symptom FROM outcomes WHERE output LIKE '%peer%gone%'")" "exit 1: data is gone"
    for _ in 1 2 3; do
        run -1 powercut repro "$(ranked id)"
        says "fails again"
    done
}

@test "an interrupted campaign keeps the findings that have failed again" {
    record_unsynced_files
    "$BUILD/powercut" check t --no-reuse --check "sleep 0.02; $CHECK" >log 2>&1 3>&- &
    has_gone_on() { (($(sql 'SELECT count(*) FROM outcomes' 2>/dev/null) + 0 > 30)); }
    eventually has_gone_on
    kill -INT $!
    wait $! || true
    run -1 powercut repro "$(ranked id)"
}

@test "states that differ only in their times each get a verdict" {
    echo source >d/in && echo stale >d/out && touch -d 2001-01-01 d/out && touch -d 2002-01-01 d/in
    check='! [ d/out -nt d/in ] || grep -q fresh d/out'
    write='echo fresh | dd of=d/out conv=notrunc,fsync status=none'
    run -1 powercut run d --discard --model process --check "$check" -- sh -c "touch d/out; $write"
    run -1 powercut repro "$(ranked id)"
    # The new time can persist without the data.
    run -0 powercut run d --discard --model process --check "$check" -- sh -c "$write"
    run -1 powercut run d --discard --model posix --check "$check" -- sh -c "$write"
}

@test "at depth 3 a state is followed as deep as its least depth allows" {
    # Each recovery counts up by two, one step at a time. Three cuts can leave 4, but not 5.
    touch d/0
    powercut record d -o t -- touch d/started
    count='n=$(ls d | head -1); test $n -lt $LAST || exit; mv d/$n d/$((n + 1)); mv d/$((n + 1)) d/$((n + 2))'
    LAST=4 run -1 powercut check t --model process --depth 3 --check "$count"
    LAST=5 run -0 powercut check t --model process --depth 3 --check "$count"
    same "$(sql 'SELECT DISTINCT exhaustive FROM campaigns')" 1
}

@test "ablate sees a needed sync in a program that has another flaw" {
    echo old >d/f
    powercut record d -o t -- sh -c 'echo new >d/f; sync d/f; echo saved >>"$POWERCUT_ACKS"; sync d'
    run -0 --separate-stderr powercut ablate t --check "$SILENT" --format json
    same "$(jq -c 'map([.path, .needed])' <<<"$output")" '[["f",true],[".",false]]'
}

@test "a pass with nothing promised says so" {
    segment=d/000000010000000000000001
    head -c 1M /dev/zero >$segment
    run -2 powercut run d --check-wal -- sh -c "echo commit | dd of=$segment conv=notrunc status=none"
    says "was ever synced"
    run -2 powercut run d --check-wal -- touch d/other
    says "changed no WAL segment"
    powercut run d --check-wal -- sh -c "echo commit | dd of=$segment conv=notrunc,fsync status=none"
    run -0 powercut run d --check 'ls d; cat "$POWERCUT_ACKS"' -- touch d/f
    says "acknowledged nothing"
    run -0 powercut run d --check 'ls -l d' -- touch d/g
    [[ $output != *acknowledged* ]]
}

@test "show keeps the lines that tell a failure from a pass, --full all, and a timeout what was printed" {
    echo old >d/f
    log() { echo "for word in $1; do echo \"step \$word at \$(date +%N)\"; done"; }
    run -1 powercut run d --discard --check "$(log 'b c e g h i'); test -s d/f || echo the header is short
        $(log 'j k l m n o p q'); test -s d/f" -- sh -c 'echo new >d/f'
    run -0 powercut show "$(ranked id)"
    [[ $output =~ $'\n'\ +the\ header\ is\ short && $output != *"step j at"* ]]
    run -0 powercut show "$(ranked id)" --full
    says "step j at"
    run -1 powercut run d --db slow.db --timeout 1s --model process \
        --check 'test -s d/f || { seq 20; echo got this far; sleep 100; }' -- sh -c 'echo new >d/f'
    run -0 powercut show "$(sql 'SELECT id FROM findings' --db slow.db)" --db slow.db
    [[ $output =~ $'\n'\ +got\ this\ far ]]
}

@test "show's advice is that of the campaign's model" {
    mkdir d/a d/b && echo x >d/a/f
    powercut record d -o t -- sh -c 'mv d/a/f d/b/f; echo ok >>"$POWERCUT_ACKS"'
    advice() {
        powercut check t --model "$1" --db "$1.db" --check 'ls d; ! test -s "$POWERCUT_ACKS" || test -e d/b/f' >/dev/null
        powercut show "$(sql 'SELECT id FROM findings' --db "$1.db")" --db "$1.db" | sed -n 's/.*would be durable after //p'
    }
    same "$(advice posix || true)" "an fsync of the directories 'b' and 'a'"
    same "$(advice strict || true)" "an fsync of the directories 'b' and 'a', and an fsync (not fdatasync) of b/f"
    same "$(advice ext4 || true)" "an fsync of the directory 'b', or an fsync (not fdatasync) of b/f"
}

@test "show names msync for a store through a mapping" {
    cc -x c -o store - <<'END'
#include <fcntl.h>
#include <sys/mman.h>
int main(void) { *(char *)mmap(0, 1, PROT_WRITE, MAP_SHARED, open("d/f", O_RDWR), 0) = 'B'; }
END
    echo A >d/f
    run -1 powercut run d --check 'grep -q B d/f || ! test -s "$POWERCUT_ACKS"' -- sh -c './store; echo ok >>"$POWERCUT_ACKS"'
    run -0 powercut show "$(ranked id)"
    says "an msync (MS_SYNC) of that range"
}

@test "--share-network gives checkers the machine's network, in repro too" {
    check="test -s d/f || test \$(readlink /proc/self/ns/net) != '$(readlink /proc/self/ns/net)'"
    powercut record d -o t -- sh -c 'echo a >d/f'
    powercut check t --check "$check"
    run -1 powercut check t --check "$check" --share-network
    run -1 powercut repro "$(ranked id | head -1)"
}

@test "a loop that removes files is one cause, whatever was done to each before" {
    touch d/log.{1,2}
    run -1 powercut run d --check 'for n in $(cat "$POWERCUT_ACKS"); do ! test -e d/log.$n || exit 1; done' \
        -- sh -c 'sync d/log.2; echo >d/new; mv d/new d/log.3; sync d
            for n in 1 2 3; do rm d/log.$n; echo $n >>"$POWERCUT_ACKS"; done'
    same "$(sql 'SELECT count(*) FROM findings')" 1
}
