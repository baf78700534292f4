# OSTree, with core.fsync=true
needs: [ostree]
prelude: |
  commit() { mkdir -p "$TMPDIR/tree" && seq "$2" >"$TMPDIR/tree/$1" && ostree --repo=r commit -b main -s "$1 $2" "$TMPDIR/tree"; }
setup: ostree --repo=r init --mode=archive && commit a 1
steps:
  - commit a 2
  - commit b 3000
  - ostree --repo=r prune --refs-only --depth=0
  - commit a 4
dump: ostree --repo=r ls -RC main && ostree --repo=r export main >/dev/null
