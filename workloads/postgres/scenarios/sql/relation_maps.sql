-- A database's own map, and then the shared one.
VACUUM FULL pg_class;
DELETE FROM powercut.accounts WHERE id = 1;
CHECKPOINT;
VACUUM FULL pg_database;
DELETE FROM powercut.accounts WHERE id = 2;
CHECKPOINT;
