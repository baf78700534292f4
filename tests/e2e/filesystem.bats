#!/usr/bin/env bats
# What POSIX asks of any filesystem.
# shellcheck disable=SC2016
load common

@test "a rename over a file that has another name changes its ctime, and so does an exchange" {
    cc -D_GNU_SOURCE -o exchange "$SOURCE/tests/e2e/subjects/exchange.c"
    touch d/{new,old,left,right} && ln d/old d/other
    cat >workload <<'END'
other=$(stat -c %z other) right=$(stat -c %z right)
mv new old
test "$(stat -c %z other)" != "$other"
../exchange left right
test "$(stat -c %z left)" != "$right"
END
    powercut record d -o t -- sh -c 'cd d && sh -ex ../workload'
}
