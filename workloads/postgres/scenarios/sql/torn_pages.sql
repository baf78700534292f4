-- Each round has its own half of the table, and the second changes no index, so that no later page
-- image mends an earlier page.
UPDATE powercut.accounts SET balance = balance + id WHERE id % 11 = 0 AND id <= 150;
UPDATE powercut.accounts SET balance = balance + id WHERE id % 11 = 1 AND id <= 150;
UPDATE powercut.accounts SET balance = balance + id WHERE id % 11 = 2 AND id <= 150;
CHECKPOINT;
UPDATE powercut.accounts SET note = id WHERE id % 11 = 0 AND id > 150;
UPDATE powercut.accounts SET note = id WHERE id % 11 = 1 AND id > 150;
UPDATE powercut.accounts SET note = id WHERE id % 11 = 2 AND id > 150;
CHECKPOINT;
DELETE FROM powercut.accounts WHERE id = 1;
