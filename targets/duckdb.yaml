# DuckDB, which syncs its log at each commit
needs: [duckdb]
prelude: |
  sql() { duckdb -init /dev/null -bail -csv db -c 'PRAGMA disable_checkpoint_on_shutdown' -c "$1"; }
setup: sql 'CREATE TABLE t (n INTEGER PRIMARY KEY, v TEXT); CHECKPOINT'
steps:
  - sql "INSERT INTO t VALUES (1, 'a')"
  - sql "INSERT INTO t SELECT n, repeat('b', 200) FROM range(2, 60) r(n)"
  - sql "UPDATE t SET v = 'c' WHERE n % 3 = 0"
  - sql CHECKPOINT
  - sql 'ALTER TABLE t ADD COLUMN w INTEGER DEFAULT 7'
  - sql 'DELETE FROM t WHERE n > 20'
dump: sql 'SELECT * FROM t ORDER BY n'
