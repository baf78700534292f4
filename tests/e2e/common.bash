# Shared by the end-to-end tests. Each test runs in a new directory, with an empty d/ to record.
bats_require_minimum_version 1.5.0

SOURCE=$(realpath "$BATS_TEST_DIRNAME/../..")
BUILD=${POWERCUT_BUILD:-$SOURCE/build}
PATH=$BUILD:$BUILD/tests/tools:$PATH

# Where CI runs, nothing may be missing.
need() {
    local what=$1
    shift
    "$@" && return
    [[ -z ${CI:-} ]] || { echo "CI lacks $what" && return 1; }
    skip "needs $what"
}

need_root() {
    need root test "$EUID" = 0
}

setup() {
    need "FUSE (/dev/fuse)" test -w /dev/fuse
    # Short and open to all: a server's socket goes here, and the server is another user.
    WORK=$(mktemp -d /tmp/powercut-test.XXXXXX)
    chmod 755 "$WORK"
    cd "$WORK" || return
    export XDG_STATE_HOME=$WORK/state
    mkdir d
}

teardown() {
    [[ -n ${WORK:-} ]] || return 0
    if declare -F stop_servers >/dev/null; then stop_servers; fi
    if [[ -n ${MOUNT_PID:-} ]]; then stop_mount TERM || true; fi
    cd /
    local left
    left=$(findmnt -rn -o TARGET | grep -F "$WORK" || true)
    for path in $left; do umount -l "$path" || fusermount3 -uz "$path"; done
    chmod -R u+rwX "$WORK" && rm -rf "$WORK"
    [[ -z $left ]]
}

powercut() {
    timeout -k 10 "${LIMIT:-120}" "$BUILD/powercut" "$@"
}

# Retries a command for up to 30 seconds.
eventually() {
    for _ in {1..600}; do
        "$@" && return
        sleep 0.05
    done
    return 1
}

is_mounted() {
    findmnt -rn -o TARGET | grep -qxF "$(realpath -sm "$1")"
}

# A filesystem of that size in small/. The file's stop_servers unmounts it.
mount_small() {
    need_root
    mkdir small && mount -t tmpfs -o "size=$1" small small
}

start_mount() {
    "$BUILD/powercut" mount "$@" 3>&- &
    MOUNT_PID=$!
    eventually is_mounted "$1"
}

# With no signal, it only waits. Returns the recorder's status.
stop_mount() {
    local pid=$MOUNT_PID
    MOUNT_PID=
    if (($#)); then kill "-$1" "$pid"; fi
    wait "$pid"
}

# The rows of a query, as CSV with no header.
sql() {
    powercut query --format csv "$@" | tail -n +2
}

# The op, path and new_path of each operation in a trace, on one line.
ops() {
    powercut trace "$1" --format json | jq -r '[.[] | [.op, .path, .new_path // empty] | join(" ")] | join("; ")'
}

same() {
    [[ $1 == "$2" ]] || { printf 'found:    %s\nexpected: %s\n' "$1" "$2" && return 1; }
}

# For the output of the last `run`.
# shellcheck disable=SC2154
says() {
    [[ $output == *"$1"* ]] || { printf 'no "%s" in:\n%s\n' "$1" "$output" && return 1; }
}

# Everything about a tree but its times.
fingerprint() {
    (cd "$1" && timeout 60 tar --sort=name --mtime=@0 -cf - . | sha256sum)
}

# Forty files, each acknowledged with no sync of its data.
# shellcheck disable=SC2016,SC2034
record_unsynced_files() {
    powercut record d -o t -- sh -c 'for i in $(seq 40); do echo $i >d/f$i; sync d; echo $i >>"$POWERCUT_ACKS"; done'
    CHECK='for i in $(cat "$POWERCUT_ACKS"); do test -s d/f$i || exit 1; done'
}

# What a directory holds, on one line.
names() {
    find "$1" -mindepth 1 -maxdepth 1 -printf '%f\n' | LC_ALL=C sort | xargs
}
