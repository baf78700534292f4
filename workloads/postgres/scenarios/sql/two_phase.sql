BEGIN;
UPDATE powercut.accounts SET balance = 1 WHERE id = 1;
PREPARE TRANSACTION 'committed late';
BEGIN;
UPDATE powercut.accounts SET balance = 2 WHERE id = 2;
PREPARE TRANSACTION 'rolled back';
-- This moves them from the WAL into files.
CHECKPOINT;
COMMIT PREPARED 'committed late';
ROLLBACK PREPARED 'rolled back';
BEGIN;
UPDATE powercut.accounts SET balance = 3 WHERE id = 3;
PREPARE TRANSACTION 'committed early';
COMMIT PREPARED 'committed early';
CHECKPOINT;
DELETE FROM powercut.accounts WHERE id = 4;
