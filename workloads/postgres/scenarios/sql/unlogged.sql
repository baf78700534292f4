CREATE UNLOGGED TABLE scratch (id int, tags int[]);
INSERT INTO scratch VALUES (1, '{1}');
CREATE UNLOGGED TABLE kept AS SELECT 1 AS id;
-- powercut start
CREATE INDEX ON scratch USING gin (tags);
-- powercut always SELECT count(*) <= 2 FROM scratch WHERE tags @> '{1}'
CREATE INDEX ON scratch (id);
CREATE UNLOGGED TABLE born (id int);
CHECKPOINT;
INSERT INTO scratch VALUES (2, '{1}');
ALTER TABLE kept SET LOGGED;
