\c template1
CREATE TABLE inherited AS SELECT id FROM generate_series(1, 10) AS id;
\c postgres
-- powercut start
-- Since version 15, the default strategy goes through the buffers and the WAL.
CREATE DATABASE logged;
CHECKPOINT;
\c logged
INSERT INTO inherited VALUES (0);
