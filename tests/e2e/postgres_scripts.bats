#!/usr/bin/env bats
# `powercut postgres --script`.
load common
load postgres

acks() {
    sql "SELECT ack FROM operations WHERE op = 'ack' ORDER BY seq"
}

# bats test_tags=slow
@test "a script runs as psql would run it, and raises no false alarm" {
    need PostgreSQL find_postgres
    printf '\xef\xbb\xbf-- a; comment\r\n' >my.sql
    sed 's/$/\r/' >>my.sql <<'END'
SET allow_in_place_tablespaces = on; DROP TABLE IF EXISTS absent;
CREATE TABLESPACE other LOCATION '';
CREATE TABLE "t;" (n serial PRIMARY KEY, s text) TABLESPACE other; /* a /* nested; */ one */
insert into "t;" VALUES (101, 'a;''b'), (102, E'\';');
SELEKT 2;
\d "t;"
\set word 'two words'
SELECT 104 AS number, true AS wanted \gset
\if :wanted
INSERT INTO "t;" VALUES (:number, :'word');
\else
DROP TABLE "t;";
\endif
COPY "t;" (s) FROM stdin;
copied;
\.
COPY "t;" TO stdout;
CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT CASE WHEN true THEN 7 END; END;
CREATE ROLE visitor; SET ROLE visitor; SELECT 1; \c
BEGIN; SET LOCAL synchronous_commit = off; UPDATE "t;" SET s = $x$;$$$x$ WHERE n = 101; COMMIT;
CHECKPOINT;
-- powercut always SELECT f() = 7 AND string_agg(s, '|' ORDER BY n) = 'copied;|;$$|'';|two words' FROM "t;"
BEGIN; ALTER TABLE "t;" ADD c int; PREPARE TRANSACTION 'locks it'; ROLLBACK PREPARED 'locks it'
END
    run -0 powercut postgres --script my.sql --states 60
    says "1 of 23 statements failed, the first at my.sql:6"
    says "skipped 1 psql command"
    same "$(acks | grep -c ^\"async)" 1
}

# bats test_tags=slow
@test "what a script says must always hold is checked, and so is what it commits by halves" {
    need PostgreSQL find_postgres
    cat >always.sql <<'END'
CREATE UNLOGGED TABLE u AS SELECT 1 AS n;
CREATE TABLE t (n int);
-- powercut start
-- powercut always SELECT count(*) = 1 FROM u
DO $$ BEGIN INSERT INTO t VALUES (1); COMMIT; CHECKPOINT; INSERT INTO t VALUES (2); END $$
END
    run -1 powercut postgres --script always.sql --states 90
    says phantom-commit
    says invariant
}

@test "a script that proves nothing is an error" {
    need PostgreSQL find_postgres
    printf 'SELECT 1;\n\nSELEKT 2;' >bad.sql
    run -2 powercut postgres --script bad.sql
    says "bad.sql changed nothing"
    says "bad.sql:3"
    printf 'CREATE TABLE t ();\n-- powercut always SELECT false' >bad.sql
    run -2 powercut postgres --script bad.sql
    says "bad.sql:2: this is not true even now"
}

@test "what must always hold does not wait for a lock that a prepared transaction keeps" {
    need PostgreSQL find_postgres
    cat >locked.sql <<'END'
CREATE TABLE t (n int PRIMARY KEY);
-- powercut always SELECT count(*) = 0 FROM t
BEGIN; ALTER TABLE t ADD c int; PREPARE TRANSACTION 'locks it';
END
    run -0 powercut postgres --script locked.sql --states 4
}
