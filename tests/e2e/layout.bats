#!/usr/bin/env bats
load common

@test "includes go in one direction, and the check of that fires" {
    "$SOURCE/scripts/check-includes"
    mkdir -p low high/unlisted
    printf 'include %s/sources.am\n' low high >Makefile.am
    echo '#include "low/a.h"' | tee low/a.c >high/b.c
    "$SOURCE/scripts/check-includes" .
    printf '#include "high/b.h"\n#include <sqlite3.h>\n' >>low/a.c
    echo 'int c;' >high/unlisted/c.c
    run ! "$SOURCE/scripts/check-includes" .
    says "low/a.c:2: low may not include high/b.h"
    says "only results/store uses SQLite"
    says "high/unlisted is not in Makefile.am"
}
