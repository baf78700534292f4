# BorgBackup, with a local repository
needs: [borg]
prelude: |
  export BORG_REPO=$PWD/repository BORG_BASE_DIR=$TMPDIR BORG_UNKNOWN_UNENCRYPTED_REPO_ACCESS_IS_OK=yes
  save() { seq "$1" | borg create "::a$1" -; }
setup: borg init -e none && save 10
repair: rm -rf repository/lock.* "$TMPDIR/.cache" "$TMPDIR/.config"
steps:
  - save 2000
  - borg delete ::a10
  - borg compact --threshold 0
  - save 3000
dump: borg list --format '{archive} {command_line}{NL}'
