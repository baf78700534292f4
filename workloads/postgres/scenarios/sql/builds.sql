CREATE TABLE indexed AS SELECT id, point(id, id) AS place FROM generate_series(1, 500) AS id;
CREATE TABLE rewritten AS SELECT id FROM generate_series(1, 500) AS id;
-- powercut start
-- These write past the buffers. The checkpoint inside takes the request to sync the new file, so the
-- one after it has nothing to sync.
-- powercut checkpoint-inside
CREATE INDEX ON indexed (id);
-- powercut checkpoint-inside
CREATE INDEX ON indexed USING gist (place);
-- powercut always SELECT count(*) = 1 FROM indexed WHERE place <@ box(point(500, 500), point(501, 501))
-- powercut checkpoint-inside
VACUUM FULL rewritten;
CREATE TABLE empty (id int);
CHECKPOINT;
INSERT INTO rewritten VALUES (0);
