CREATE PUBLICATION "none";
-- powercut start
-- This one is not saved a second time, which would cover for a missing sync in its creation.
SELECT pg_create_physical_replication_slot('idle');
SELECT pg_create_physical_replication_slot('physical', true);
SELECT pg_create_logical_replication_slot('logical', 'pgoutput');
SELECT pg_create_logical_replication_slot('dropped', 'pgoutput');
-- powercut always SELECT count(*) >= 0 FROM pg_logical_slot_peek_binary_changes('logical', NULL, NULL, 'proto_version', '1', 'publication_names', 'none')
SELECT pg_replication_origin_create('origin');
SELECT pg_replication_origin_advance('origin', '1/1');
SELECT pg_switch_wal();
DELETE FROM powercut.accounts WHERE id = 1;
SELECT pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn()) FROM pg_replication_slots WHERE restart_lsn IS NOT NULL;
CHECKPOINT;
-- powercut always SELECT pg_replication_origin_progress('origin', false) >= '1/1'
-- powercut always SELECT bool_and(pg_walfile_name(restart_lsn) IN (SELECT pg_ls_dir('pg_wal'))) FROM pg_replication_slots
-- As a subscriber commits. Its origin must not get ahead of what it has applied.
-- powercut always SELECT pg_replication_origin_progress('origin', false) < '2/2' OR min(id) > 3 FROM powercut.accounts
SELECT pg_replication_origin_session_setup('origin');
BEGIN;
SET LOCAL synchronous_commit = off;
SELECT pg_replication_origin_xact_setup('2/2', now());
DELETE FROM powercut.accounts WHERE id <= 3;
COMMIT;
CHECKPOINT;
SELECT pg_drop_replication_slot('dropped');
DELETE FROM powercut.accounts WHERE id = 4;
