CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY);
INSERT INTO scratch VALUES (1);
CREATE TABLE wide (id int, count int) WITH (fillfactor = 10);
INSERT INTO wide SELECT id, 0 FROM generate_series(1, 2500) AS id;
-- powercut start
-- So that replay has to write pages, and flushes no WAL before it does.
ALTER SYSTEM SET shared_buffers = '256kB';
DELETE FROM powercut.accounts WHERE id = 1;
-- More WAL than its buffers hold: it is written, and not synced when the server dies.
BEGIN;
UPDATE wide SET count = 1 WHERE id % 20 = 0;
-- powercut restart
DELETE FROM powercut.accounts WHERE id = 2;
