CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY);
INSERT INTO scratch VALUES (1);
CREATE TABLE wide (id int, count int) WITH (fillfactor = 10);
INSERT INTO wide SELECT id, 0 FROM generate_series(1, 2500) AS id;
-- powercut start
-- So that replay has to write pages, and flushes no WAL before it does.
ALTER SYSTEM SET shared_buffers = '256kB';
DELETE FROM powercut.accounts WHERE id = 1;
-- These stand for whatever else a dead server has left unsynced. The next start is to sync all of it.
SELECT format('COPY (SELECT 1) TO %L', current_setting('data_directory') || directory || '/unsynced')
FROM unnest('{/base, /pg_wal}'::text[]) AS directory \gexec
-- More WAL than its buffers hold: it is written, and not synced when the server dies.
BEGIN;
UPDATE wide SET count = 1 WHERE id % 20 = 0;
-- powercut restart
-- powercut always SELECT pg_read_file('base/unsynced') || pg_read_file('pg_wal/unsynced') = E'1\n1\n'
DELETE FROM powercut.accounts WHERE id = 2;
