CREATE TABLE numbered (id serial PRIMARY KEY);
CREATE TABLE dropped AS SELECT 1 AS id;
-- powercut start
ALTER SYSTEM SET work_mem = '5MB';
INSERT INTO numbered DEFAULT VALUES;
ALTER SYSTEM SET work_mem = '6MB';
CHECKPOINT;
INSERT INTO numbered SELECT FROM generate_series(1, 40);
ALTER SYSTEM RESET work_mem;
CREATE ROLE newcomer;
SET synchronous_commit = off;
-- Its file is emptied at once, so this commit has to be flushed all the same.
DROP TABLE dropped;
-- Only its first half is flushed when the checkpoint comes to write its status.
BEGIN;
INSERT INTO numbered DEFAULT VALUES;
SELECT pg_switch_wal();
INSERT INTO numbered DEFAULT VALUES;
COMMIT;
CHECKPOINT;
