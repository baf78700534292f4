#!/usr/bin/env bats
# configure names what a system lacks. Headers and macros make this one look like such a system.
load common

# usage: replace_header NAME TEXT
replace_header() {
    mkdir -p "include/$(dirname "$1")"
    echo "$2" >"include/$1"
}

# usage: lacks LIST CPPFLAG...    LIST is all that configure must name, one to a line
lacks() {
    run -1 "$SOURCE/configure" --quiet CPPFLAGS="-I$WORK/include ${*:2}"
    same "$(sed -n 's/^  - //p' <<<"$output")" "$1"
    [[ ! -e Makefile ]]
}

@test "configure names all that Ubuntu 22.04 lacks, at once" {
    replace_header sys/pidfd.h '#error not in glibc 2.35'
    replace_header linux/magic.h ''
    lacks 'glibc 2.36 or later (pidfd_open, fsopen)
the headers of Linux 5.17 or later (FUSE_SUPER_MAGIC)'
    [[ $output != *apt-get* ]]
}

# bats test_tags=slow
@test "configure refuses a 32-bit machine, and a big-endian one" {
    lacks $'a 64-bit machine (__int128)\na little-endian machine' \
        -U__SIZEOF_INT128__ -U__BYTE_ORDER__ -D__BYTE_ORDER__=__ORDER_BIG_ENDIAN__
}

# bats test_tags=slow
@test "configure refuses a libxxhash without the header for dispatch, or without its functions" {
    need x86-64 test "$(uname -m)" = x86_64
    local lack='a libxxhash built for dispatch on x86-64 (xxh_x86dispatch.h)'
    lacks "$lack" -DXXH3_128bits_dispatch=not_in_the_library
    replace_header xxh_x86dispatch.h '#error not installed'
    lacks "$lack"
}

# bats test_tags=slow
@test "configure names the version that a library must have" {
    printf 'Name: fuse3\nDescription: too old\nVersion: 3.9.0\n' >fuse3.pc
    PKG_CONFIG_PATH=$WORK lacks 'fuse3 3.10 or later'
    says 'apt-get install libfuse3-dev'
}
