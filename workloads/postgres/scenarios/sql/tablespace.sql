SELECT regexp_replace(current_setting('data_directory'), 'data$', 'space') AS space \gset
CREATE TABLESPACE other LOCATION :'space';
CREATE TABLE moved AS SELECT id FROM generate_series(1, 500) AS id;
-- powercut start
CREATE TABLE born TABLESPACE other AS SELECT id FROM generate_series(1, 500) AS id;
-- powercut checkpoint-inside
ALTER TABLE moved SET TABLESPACE other;
CHECKPOINT;
INSERT INTO born VALUES (0);
