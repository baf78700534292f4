# restic, with a local repository
needs: [restic, jq]
prelude: |
  export RESTIC_REPOSITORY=repository RESTIC_PASSWORD=p
  run() { restic --no-cache --quiet "$@"; }
  save() { seq "$1" | run backup --stdin --stdin-filename "$1"; }
setup: run init && save 10
repair: rm -f repository/locks/*
steps:
  - save 2000
  - run forget "$(run snapshots --json | jq -r '.[0].id')"
  - run prune --max-unused 0
  - save 3000
dump: run --no-lock check --read-data >&2 && run --no-lock snapshots --json | jq -r '.[].paths[0]' | sort
