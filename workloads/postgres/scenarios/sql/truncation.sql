CREATE TABLE emptied AS SELECT id FROM generate_series(1, 500) AS id;
CREATE TABLE halved (id int PRIMARY KEY);
INSERT INTO halved SELECT generate_series(1, 900);
-- powercut start
-- The pages that VACUUM cuts off are never written, so on the disk they still have their rows.
DELETE FROM emptied;
VACUUM emptied;
DELETE FROM halved WHERE id > 400;
VACUUM halved;
CHECKPOINT;
INSERT INTO halved VALUES (900);
DROP TABLE emptied;
