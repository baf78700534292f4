-- Turns format 1 into format 2. schema.sql is run at the line that names it.
DROP VIEW campaigns;
DROP VIEW outcomes;
DROP VIEW findings;
DROP VIEW operations;
DROP VIEW lost;
DROP INDEX outcome_by_campaign;
ALTER TABLE campaign_row RENAME TO old_campaign;
ALTER TABLE campaign_shard RENAME TO old_shard;
ALTER TABLE outcome_row RENAME TO old_outcome;
ALTER TABLE finding_row RENAME TO old_finding;
-- [schema.sql]
-- Checkers had the machine's network then.
INSERT INTO campaign_row SELECT *, 1, 0, NULL FROM old_campaign;
-- The time is exact enough to tell runs apart, and is the same in every copy.
INSERT INTO campaign_shard
SELECT *, checker_runs || '/' || seconds,
    iif(exhaustive, (SELECT operations FROM old_campaign WHERE id = campaign), -1)
FROM old_shard;
INSERT INTO outcome_row
SELECT id, campaign, trace, cut, digest, kind, NULL, cause, output, recipe, patch, parent FROM old_outcome;
INSERT INTO finding_row SELECT *, NULL, NULL, NULL, NULL FROM old_finding;
DROP TABLE old_campaign;
DROP TABLE old_shard;
DROP TABLE old_outcome;
DROP TABLE old_finding;
