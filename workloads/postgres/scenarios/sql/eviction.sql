CREATE TABLE wide (id int, count int) WITH (fillfactor = 10);
INSERT INTO wide SELECT id, 0 FROM generate_series(1, 1000) AS id;
-- powercut start
-- The backend itself writes pages of a transaction that is still open.
UPDATE wide SET count = 1 WHERE id % 20 = 0;
CHECKPOINT;
BEGIN;
DELETE FROM wide WHERE id % 20 = 1;
ROLLBACK;
INSERT INTO wide SELECT id, 0 FROM generate_series(1001, 1100) AS id;
