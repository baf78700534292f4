-- What every scenario starts from. The first table is the ledger.
CREATE TABLE powercut.commits (id int PRIMARY KEY, filler text);
INSERT INTO powercut.commits VALUES (0, '');
CREATE TABLE powercut.accounts (id int PRIMARY KEY, balance int, note text) WITH (fillfactor = 70);
CREATE INDEX ON powercut.accounts (balance);
INSERT INTO powercut.accounts SELECT id, 0, repeat('x', 100) FROM generate_series(1, 300) AS id;
VACUUM (FREEZE, ANALYZE);
-- So that the server stops early in a segment, and leaves no other.
DO $$ BEGIN
    LOOP
        PERFORM pg_switch_wal(), pg_logical_emit_message(false, '', '');
        EXIT WHEN pg_walfile_name(pg_current_wal_insert_lsn()) >= (SELECT max(name) FROM pg_ls_waldir() WHERE name ~ '^0');
    END LOOP;
END $$;
-- powercut start
