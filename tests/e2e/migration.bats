#!/usr/bin/env bats
# Results of format 1.
load common

# The columns that the views had then.
old_views() {
    for query in 'id, started, workload, policy, model, seed, operations, syncs, states, checker_runs, failed, exhaustive, seconds FROM campaigns' \
        'id, campaign, cut, digest, verdict, finding, output, trace, parent FROM outcomes' \
        'id, campaign, kind, summary, states FROM findings' '* FROM operations' '* FROM lost'; do
        sqlite3 "$1" "SELECT $query" | sort
    done
}

@test "reading and merging leave a file of format 1 as it is" {
    cp "$SOURCE/tests/fixtures/format-1.db" old.db
    same "$(sql "SELECT DISTINCT symptom = kind, confirmed FROM findings" --db old.db)" 1,
    powercut show "$(sql 'SELECT min(id) FROM findings' --db old.db)" --db old.db
    powercut report --db old.db -o page.html
    powercut merge old.db
    powercut merge old.db
    cmp old.db "$SOURCE/tests/fixtures/format-1.db"
    same "$(old_views powercut.db)" "$(old_views old.db)"
}

@test "so does a read-only filesystem" {
    need_root
    mkdir shelf && cp "$SOURCE/tests/fixtures/format-1.db" shelf/old.db
    unshare -m sh -c 'mount --bind -o ro shelf shelf && powercut query --db shelf/old.db && powercut merge shelf/old.db'
    same "$(old_views powercut.db)" "$(old_views shelf/old.db)"
}

@test "a campaign migrates the file, whole or not at all" {
    install -m 644 "$SOURCE/tests/fixtures/format-1.db" powercut.db
    before=$(old_views powercut.db)
    powercut record d -o t -- touch d/f
    cp powercut.db damaged.db && sqlite3 damaged.db 'ALTER TABLE finding_row ADD COLUMN mine' && cp damaged.db copy.db
    run -2 powercut check t --check 'ls d' --db damaged.db
    cmp damaged.db copy.db
    powercut check t --check 'ls d'
    same "$(sqlite3 powercut.db 'PRAGMA user_version' 'PRAGMA integrity_check')" $'2\nok'
    same "$(grep -vxFf <(old_views powercut.db) <<<"$before" || true)" ""
    same "$(sql 'SELECT max(id) = count(*) FROM campaigns')" 1
    run -1 powercut repro "$(sql 'SELECT min(id) FROM findings')" --trust --dir d
}
