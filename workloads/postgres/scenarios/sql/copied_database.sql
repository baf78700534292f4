\c template1
CREATE TABLE inherited AS SELECT id FROM generate_series(1, 10) AS id;
-- Or a reader of the copy would set hint bits, and so log page images that mend it.
VACUUM (FREEZE);
\c postgres
-- powercut start
SELECT CASE WHEN current_setting('server_version_num')::int >= 150000 THEN 'STRATEGY file_copy' END AS strategy \gset
CREATE DATABASE copied :strategy;
DELETE FROM powercut.accounts WHERE id = 1;
-- Were the copy replayed, it would get this row too.
\c template1
INSERT INTO inherited VALUES (0);
\c postgres
CHECKPOINT;
DROP DATABASE copied;
