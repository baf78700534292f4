# Tarantool's memtx, with wal_mode=fsync
needs: [tarantool, nc]
prelude: |
  lua() { echo "$1" | nc -N 127.0.0.1 3301 | sed 1,2d >"$TMPDIR/answer" && cat "$TMPDIR/answer" && grep -q . "$TMPDIR/answer" && ! grep -q error: "$TMPDIR/answer"; }
setup: |
  tarantool -e "box.cfg{feedback_enabled = false} box.schema.space.create('t'):create_index('n') box.snapshot() os.exit()"
serve: |
  exec tarantool -e "box.cfg{wal_mode = 'fsync', feedback_enabled = false, checkpoint_count = 1, memtx_memory = 2^26, log_level = 4}
    require('console').listen('127.0.0.1:3301')"
ready: nc -z 127.0.0.1 3301
steps:
  - lua "box.space.t:insert{1, 'a'}"
  - lua "box.space.t:insert{2, string.rep('b', 1500)}"
  - lua 'box.snapshot()'
  - lua "box.space.t:replace{1, 'c'}"
  - lua 'box.space.t:delete{2}'
dump: lua 'box.space.t:select()'
