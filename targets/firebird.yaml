# Firebird, embedded, with forced writes, and pages of one block
needs: [isql-fb]
prelude: |
  export FIREBIRD_LOCK=$TMPDIR FIREBIRD_TMP=$TMPDIR
  sql() { echo "$1; COMMIT;" | isql-fb -bail -quiet -user sysdba "$PWD/db"; }
setup: echo "CREATE DATABASE '$PWD/db' PAGE_SIZE 4096; CREATE TABLE t (n INT PRIMARY KEY, v VARCHAR(900));" | isql-fb -bail -quiet -user sysdba
steps:
  - sql "INSERT INTO t VALUES (0, 'a')"
  - sql "INSERT INTO t SELECT row_number() OVER (), uuid_to_char(gen_uuid()) FROM rdb\$types ROWS 200"
  - sql 'ALTER TABLE t ADD w INT'
  - sql 'DELETE FROM t WHERE n > 20'
dump: sql 'SET LIST; SELECT * FROM t ORDER BY n'
