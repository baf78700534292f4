# git with core.fsync=all
needs: [git]
prelude: |
  export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
  commit() { seq "$2" >"$1" && git add "$1" && git commit -qm "$1 $2"; }
setup: |
  git init -q --template= -b main && git config core.fsync all && git config core.fsyncMethod fsync &&
    git config user.name A && git config user.email a@example.invalid && commit a 1
repair: find .git -name '*.lock' -delete
steps:
  - commit a 2
  - commit b 3000
  - git gc -q
  - commit c 4
dump: git log --format=%s --stat main && git archive main >/dev/null
