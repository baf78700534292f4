CREATE TABLE emptied AS SELECT id FROM generate_series(1, 500) AS id;
CREATE TABLE halved (id int PRIMARY KEY);
INSERT INTO halved SELECT generate_series(1, 900);
CREATE TABLE pruned (id int PRIMARY KEY);
INSERT INTO pruned SELECT generate_series(1, 500);
-- powercut start
-- The pages that VACUUM cuts off are never written, so on the disk they still have their rows.
DELETE FROM emptied;
VACUUM emptied;
DELETE FROM halved WHERE id > 400;
VACUUM halved;
DELETE FROM pruned WHERE id > 200;
CHECKPOINT;
-- No replay brings these pages back, so the index must not point to them once they are gone.
-- powercut always SELECT count(*) = 0 FROM pruned WHERE id > 200
VACUUM pruned;
INSERT INTO halved VALUES (900);
DROP TABLE emptied;
