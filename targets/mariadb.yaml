# MariaDB's InnoDB, with innodb_flush_log_at_trx_commit=1
needs: [mariadbd, mariadb, mariadb-install-db]
user: nobody
prelude: |
  small='--innodb-log-file-size=4M --innodb-buffer-pool-size=16M --innodb-data-file-path=ibdata1:12M:autoextend'
  sql() { mariadb --no-defaults -S "$TMPDIR/socket" -Nse "$1"; }
setup: mariadb-install-db --no-defaults --datadir="$PWD" --skip-test-db $small
serve: >
  exec mariadbd --no-defaults --datadir="$PWD" --socket="$TMPDIR/socket" --pid-file="$TMPDIR/pid"
  --skip-networking --skip-grant-tables --innodb-flush-log-at-trx-commit=1 $small
  --innodb-temp-data-file-path=ibtmp1:2M:autoextend --innodb-buffer-pool-load-at-startup=0
  --key-buffer-size=1M --aria-pagecache-buffer-size=1M
ready: sql 'SELECT 1'
steps:
  - sql 'CREATE DATABASE d'
  - sql 'CREATE TABLE d.t (n INT PRIMARY KEY, v TEXT) ENGINE=InnoDB'
  - sql "USE d; INSERT INTO t SELECT seq, REPEAT('a', 200) FROM seq_1_to_50"
  - sql 'ALTER TABLE d.t ADD COLUMN w INT DEFAULT 7, ALGORITHM=COPY'
  - sql "UPDATE d.t SET v = 'b' WHERE n % 2"
  - sql 'CREATE INDEX by_w ON d.t (w)'
  - sql 'DELETE FROM d.t WHERE n > 4'
dump: |
  tables=$(sql "SELECT table_name FROM information_schema.tables WHERE table_schema = 'd'") || exit
  for table in $tables; do sql "SHOW CREATE TABLE d.$table; SELECT * FROM d.$table ORDER BY n" || exit; done
