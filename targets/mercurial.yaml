# Mercurial, which syncs nothing: the repository should still open after `hg recover`
needs: [hg]
prelude: |
  export HGRCPATH= HGUSER=a
  commit() { seq "$2" >"$1" && hg commit -qAm "$1 $2"; }
setup: hg init && commit a 1
repair: rm -f .hg/wlock .hg/store/lock; test ! -e .hg/store/journal || hg recover
steps:
  - commit a 2
  - commit b 3000
dump: hg log --stat -T '{desc}\n'
promise: prefix
