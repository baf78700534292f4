# SQLite with a rollback journal, and synchronous=EXTRA
needs: [sqlite3]
prelude: sql() { sqlite3 -bail -cmd 'PRAGMA synchronous=EXTRA' db "$@"; }
setup: sql 'CREATE TABLE t (n INTEGER PRIMARY KEY, v)'
steps:
  - sql "INSERT INTO t SELECT value, printf('%.*c', 300, 'a') FROM generate_series(1, 60)"
  - sql 'CREATE INDEX by_v ON t (v)'
  - sql 'DELETE FROM t WHERE n > 20'
  - sql VACUUM
dump: sql 'PRAGMA integrity_check' .schema 'SELECT n, length(v), hex(sha3(v)) FROM t'
