# SQLite in WAL mode, with synchronous=EXTRA
needs: [sqlite3]
prelude: sql() { sqlite3 -bail -cmd 'PRAGMA synchronous=EXTRA' db "$@"; }
setup: sql 'PRAGMA journal_mode=WAL; CREATE TABLE t (n INTEGER PRIMARY KEY, v)'
steps:
  - sql "INSERT INTO t SELECT value, printf('%.*c', 300, 'a') FROM generate_series(1, 60)"
  - sql "UPDATE t SET v = printf('%.*c', 900, 'b') WHERE n % 3 = 0"
  - sql 'CREATE INDEX by_v ON t (v)'
  - sql 'ALTER TABLE t ADD COLUMN w DEFAULT 7'
  - sql 'DELETE FROM t WHERE n > 20'
  - sql VACUUM
  - sql "INSERT INTO t VALUES (99, 'z', 1)"
dump: sql 'PRAGMA integrity_check' .schema 'SELECT n, length(v), hex(sha3(v)) FROM t'
