\c template1
CREATE TABLE inherited AS SELECT id FROM generate_series(1, 10) AS id;
-- Or a reader of the copy would set hint bits, and so log page images that mend it.
VACUUM (FREEZE);
\c postgres
-- powercut start
-- Since version 15, the default strategy goes through the buffers and the WAL.
CREATE DATABASE logged;
CHECKPOINT;
\c logged
INSERT INTO inherited VALUES (0);
