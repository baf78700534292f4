#!/usr/bin/env bats
# What is installed, and the recipes that come with it.
# shellcheck disable=SC2016
load common

# bats test_tags=slow
@test "make install gives a powercut that runs elsewhere, with its man page and completion" {
    make -C "$BUILD" --silent install DESTDIR="$WORK/root" prefix=/usr
    run -0 root/usr/bin/powercut --version
    says "powercut 0."
    timeout 60 root/usr/bin/powercut demo --schedules 2
    run -0 root/usr/bin/powercut test --list
    says "SQLite in WAL mode"
    run -0 man -l root/usr/share/man/man1/powercut.1
    says "--check-wal"
    says "POWERCUT_ACKS"
    complete_words() {
        bash -c '. root/usr/share/bash-completion/completions/powercut
            COMP_WORDS=(powercut "$@") COMP_CWORD=$#; _powercut powercut; echo "${COMPREPLY[*]}"' bash "$@"
    }
    same "$(complete_words rep)" "repro report"
    same "$(complete_words check --check)" "--check --check-wal"
    same "$(complete_words wal --policy recycle-w)" recycle-writer-syncs
    same "$(complete_words postgres --scenario rel)" "relations relation-maps"
    same "$(complete_words report --format t)" text
}

# bats test_tags=slow
@test "configure names the package of each missing library" {
    mkdir nothing
    PKG_CONFIG_LIBDIR=$WORK/nothing run -1 "$SOURCE/configure"
    says "apt-get install libfuse3-dev libglib2.0-dev"
}

# bats test_tags=slow
@test "the recipe for GNU parallel checks the whole campaign" {
    need "GNU parallel" command -v parallel
    powercut record d -o t -- sh -c 'for i in 1 2 3 4; do echo $i >d/f$i; done'
    timeout 60 "$SOURCE/recipes/parallel.sh" 3 t --states all --check 'find d -type f -exec cat {} + && test -s "d/f1"'
    same "$(sql 'SELECT states, failed, exhaustive FROM campaigns')" 256,128,1
}
