CREATE TABLE reloaded AS SELECT 1 AS id;
-- powercut start
-- A file that is new in its transaction gets no WAL, and is synced at the commit.
CREATE TABLE loaded AS SELECT id FROM generate_series(1, 500) AS id;
CREATE INDEX ON loaded (id);
BEGIN;
TRUNCATE reloaded;
COPY reloaded FROM stdin;
2
3
\.
COMMIT;
VACUUM FULL reloaded;
CHECKPOINT;
INSERT INTO loaded VALUES (0);
