# GDBM with synchronized writes; it promises to survive a crash only with its snapshots, which need reflinks
needs: [gdbmtool]
prelude: gdbm() { gdbmtool --norc --quiet --synchronize db "$@"; }
setup: gdbm store a 1
steps:
  - gdbm store b 2
  - gdbm store c "$(seq -s , 2000)"
  - gdbm delete a
  - gdbm reorganize
  - gdbm store b 3
dump: gdbm list >"$TMPDIR/list" && sort "$TMPDIR/list"
