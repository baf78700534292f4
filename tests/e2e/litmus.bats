#!/usr/bin/env bats
load common

# Records a case on a real mount, and prints "MODEL<TAB>state" for all that the checker is shown.
states_shown() {
    rm -rf d powercut.db && mkdir d
    litmus setup "$1" d
    powercut run d --model "$2" --states all --check 'litmus dump d' -- litmus run "$1" d >/dev/null
    powercut query --format json 'SELECT model, output FROM outcomes JOIN campaigns ON campaign = campaigns.id' |
        jq -j '.[] | .model + "\t" + .output' | sort -u
}

# bats test_tags=slow
@test "posix allows every state that a real filesystem was seen in" {
    for case in "$SOURCE"/tests/litmus/*.litmus; do
        states_shown "$case" posix | cut -f2 >allowed
        same "$case: $(cut -f2 "${case%.litmus}.observed" | grep -vxFf allowed)" "$case: "
    done
}
