#!/usr/bin/env bats
# --stacks, on the programs in subjects/.
# shellcheck disable=SC2016
load common

SUBJECTS=$BATS_TEST_DIRNAME/subjects

# usage: build OUTPUT SUBJECT FLAG...
build() {
    need x86-64 test "$(uname -m)" = x86_64
    "${CC:-cc}" -D_GNU_SOURCE -pthread -o "$1" "$SUBJECTS/$2.c" "${@:3}"
}

build_plugin() {
    build "$1" plugin -g -O2 -shared -fPIC "-DNAME=$2"
}

record() {
    LIMIT=30 powercut record d -o t --stacks --discard -- "$@"
    powercut trace t --format json >operations
}

# The distinct stacks of an operation on a path, one to a line. A source line that has a name in
# brackets is shown as function@name.
stacks() {
    jq -r --arg op "$1" --arg path "$2" '[.[] | select(.op == $op and .path == $path) | .site // empty]
        | unique[] | gsub("\n"; " < ")' operations |
        sed -f <(cd "$SUBJECTS" && grep -no '/\* \[.*\]' ./*.c |
            sed -E 's|^\./(.*:[0-9]+):.*\[(.*)\]|s/ (\1)/@\2/g|')
}

without_offsets() {
    sed -E 's/\+0x[0-9a-f]+/+N/g'
}

finds_every_frame() {
    build frames frames -g "$@"
    record ./frames
    same "$(stacks mkdir first)" 'helper@mkdir < first@first < main@main-first'
    same "$(stacks mkdir second)" 'helper@mkdir < second@second < main@main-second'
    same "$(stacks mkdir inlined)" 'helper@mkdir < inlined@inlined < main@main-inlined'
    same "$(stacks mkdir deeper | grep ^variable)" 'variable@variable < leave_remains@remains < main@main-remains'
    same "$(stacks mkdir variable)" 'variable@variable < main@main-variable'
    run stacks mkdir ambiguous
    [[ $output == variable@variable ]] ||
        same "$output" 'variable@variable < replace_remains@replace < dispatch@dispatch < main@main-dispatch'
    same "$(stacks mkdir large)" 'large@large < main@main-large'
    same "$(stacks mkdir pointer)" 'helper@mkdir < main@main-pointer'
    same "$(stacks mkdir deep)" "helper@mkdir$(printf ' < recurse@recurse%.0s' {1..7})"
    same "$(stacks create stream)" 'main@fopen'
    same "$(stacks write stream | grep @)" 'buffered@fflush < main@main-buffered'
    same "$(stacks syncfs .)" 'main@syncfs'
}

@test "stacks are right without optimisation" {
    finds_every_frame -O0
}

@test "stacks are right with optimisation and no frame pointers" {
    finds_every_frame -O2 -fomit-frame-pointer
}

@test "stacks are right with optimisation and frame pointers, at a fixed address" {
    finds_every_frame -O2 -fno-omit-frame-pointer -fno-pie -no-pie
}

@test "stacks are right in a hardened program" {
    finds_every_frame -O2 -fno-omit-frame-pointer -fstack-clash-protection -fcf-protection \
        -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
}

@test "stacks are right in a static program" {
    finds_every_frame -O0 -static
}

@test "stacks are right when only the debug information tells how to unwind" {
    finds_every_frame -O2 -fno-asynchronous-unwind-tables -fomit-frame-pointer
}

@test "a write that stdio makes after main is put down to exit" {
    build frames frames -g
    record ./frames
    run stacks write stream
    says exit+0x
}

@test "without debug information a frame is a symbol, and when stripped an offset" {
    build frames frames -O0
    record ./frames
    same "$(stacks mkdir first | without_offsets)" 'helper+N (frames) < first+N (frames) < main+N (frames)'

    build full frames -O0 -g
    strip -o frames full
    record ./frames
    same "$(stacks mkdir second | grep -o 'frames+0x[0-9a-f]*' | cut -d+ -f2 |
        while read -r after_call; do printf '%x\n' $((after_call - 1)); done |
        addr2line -fe full | sed -n 'p;n' | xargs)" 'helper second main'
}

@test "a call site is the same in every process" {
    build host host -O2
    build_plugin one.so one
    record sh -c 'for n in 1 2 3; do ./host ./one.so d/made fork ./one.so d/forked; rmdir d/*; done'
    same "$(stacks mkdir made | without_offsets | sed 's/call_plugin[^+]*/call/')" \
        'one@plugin < enter@enter < call+N (host) < main+N (host)'
    same "$(stacks mkdir forked)" "$(stacks mkdir made)"
}

@test "code that takes the addresses of other code is told from it" {
    build host host -g -no-pie
    build other host -g -no-pie -Dcall_plugin=call_second
    build_plugin one.so one
    build_plugin two.so two
    record setarch -R ./host ./one.so d/a ./two.so d/b ./one.so d/c exec ./other ./one.so d/d
    same "$(stacks mkdir a)" 'one@plugin < enter@enter < call_plugin@call < main@step'
    same "$(stacks mkdir b)" 'two@plugin < enter@enter < call_plugin@call < main@step'
    same "$(stacks mkdir c)" "$(stacks mkdir a)"
    same "$(stacks mkdir d)" 'one@plugin < enter@enter < call_second@call < main@step'
}

@test "a library keeps its lines when deleted, and gets no others when overwritten" {
    build host host -g
    build_plugin one.so one
    build_plugin two.so two
    record sh -c 'cp one.so p.so; ./host ./p.so d/deleted; rm p.so
        cp one.so p.so; touch -d yesterday p.so; ./host ./p.so d/overwritten
        cp two.so p.so; ./host ./p.so d/last'
    same "$(stacks mkdir deleted)" 'one@plugin < enter@enter < call_plugin@call < main@step'
    same "$(stacks mkdir overwritten | without_offsets)" 'p.so+N < p.so+N < call_plugin@call < main@step'
    same "$(stacks mkdir last)" 'two@plugin < enter@enter < call_plugin@call < main@step'
}

@test "a program on the mount is not read, so its stack ends at an offset" {
    build d/frames frames -g
    record d/frames
    same "$(stacks mkdir first | without_offsets)" 'frames+N'
}

@test "threads that unmap dirty pages, and a stack on the mount, block nothing" {
    build mapper mapper -g -O2
    record ./mapper
    same "$(stacks write written)" 'keep_writing@pwrite'
    same "$(stacks msync mapped-1)" 'dirty_and_unmap@msync'
    same "$(jq '[.[] | select(.op == "msync")] | length' operations)" 100
    same "$(jq '[.[] | select(.path == "from-mapped-stack")] | length' operations)" 1
}

@test "debuginfod is not asked" {
    export DEBUGINFOD_URLS=file://$WORK/server DEBUGINFOD_CACHE_PATH=$WORK/cache
    build full frames -O0 -g
    local served
    served=server/buildid/$(readelf -n full | sed -n 's/.*Build ID: //p')
    mkdir -p "$served"
    cp full "$served/debuginfo"
    strip -g -o frames full
    record ./frames
    same "$(stacks create stream | without_offsets)" 'main+N (frames)'
    [[ ! -e cache ]]
}

@test "stacks that may not be read are reported once" {
    need_root
    build frames frames -g
    chmod 777 d
    run -0 timeout 30 setpriv --bounding-set -sys_ptrace "$BUILD/powercut" record d -o t --stacks -- \
        setpriv --reuid 65534 ./frames
    same "$(grep -c 'no call stack.*ptrace' <<<"$output")" 1
    same "$(powercut trace t --format json | jq -c 'map(.site) | unique')" '[null]'
}
