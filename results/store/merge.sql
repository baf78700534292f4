-- Adds the attached results `source` to `main`. Traces are matched by digest, campaigns by
-- identity and outcomes by campaign and digest, so doing it again adds nothing.
INSERT OR IGNORE INTO main.trace_row (digest, size, path) SELECT digest, size, path FROM source.trace_row;
CREATE TEMP TABLE trace_map (old INTEGER PRIMARY KEY, new INTEGER NOT NULL);
INSERT INTO trace_map SELECT s.id, m.id FROM source.trace_row AS s JOIN main.trace_row AS m USING (digest);
INSERT INTO main.trace_chunk SELECT new, position, bytes FROM source.trace_chunk JOIN trace_map ON old = trace
WHERE new NOT IN (SELECT trace FROM main.trace_chunk);
INSERT INTO main.operation_row
SELECT new, seq, pid, op, path, new_path, offset, length, process, ack
FROM trace_map JOIN source.operation_row ON trace = old
WHERE old IN (SELECT old FROM trace_map WHERE NOT EXISTS (SELECT 1 FROM main.operation_row WHERE trace = new));

INSERT INTO main.campaign_row (identity, started, workload, policy, model, seed, sector, checker,
    argument, directory, working_directory, timeout_us, seal, dropped_syncs, shards, operations, syncs)
SELECT identity, started, workload, policy, model, seed, sector, checker,
    argument, directory, working_directory, timeout_us, seal, dropped_syncs, shards, operations, syncs
FROM source.campaign_row
WHERE id IN (SELECT min(id) FROM source.campaign_row GROUP BY identity)
    AND identity NOT IN (SELECT identity FROM main.campaign_row)
ORDER BY id;
CREATE TEMP TABLE campaign_map (old INTEGER PRIMARY KEY, new INTEGER NOT NULL);
INSERT INTO campaign_map SELECT s.id, min(m.id)
FROM source.campaign_row AS s JOIN main.campaign_row AS m USING (identity) GROUP BY s.id;
INSERT OR IGNORE INTO main.campaign_trace SELECT c.new, t.new FROM source.campaign_trace
JOIN campaign_map AS c ON c.old = campaign JOIN trace_map AS t ON t.old = trace;
INSERT INTO main.campaign_shard SELECT new, shard, checker_runs, exhaustive, seconds
FROM source.campaign_shard JOIN campaign_map ON old = campaign WHERE true
ON CONFLICT DO UPDATE SET checker_runs = max(checker_runs, excluded.checker_runs),
    exhaustive = max(exhaustive, excluded.exhaustive), seconds = max(seconds, excluded.seconds);

-- Each state once: as the results have it, or else as the first in the source.
CREATE TEMP TABLE state_map (campaign INTEGER, digest TEXT, new INTEGER, old INTEGER,
    PRIMARY KEY (campaign, digest)) WITHOUT ROWID;
INSERT OR IGNORE INTO state_map SELECT campaign, digest, id, NULL FROM main.outcome_row
WHERE campaign IN (SELECT new FROM campaign_map);
INSERT INTO state_map
SELECT campaign, digest, (SELECT coalesce(max(id), 0) FROM main.outcome_row) + row_number() OVER (ORDER BY old), old
FROM (SELECT c.new AS campaign, digest, min(o.id) AS old
    FROM source.outcome_row AS o JOIN campaign_map AS c ON c.old = o.campaign GROUP BY c.new, digest) AS o
WHERE NOT EXISTS (SELECT 1 FROM state_map AS s WHERE s.campaign = o.campaign AND s.digest = o.digest);
CREATE TEMP TABLE outcome_map (old INTEGER PRIMARY KEY, new INTEGER NOT NULL, is_copied INTEGER);
INSERT INTO outcome_map SELECT o.id, s.new, s.old IS o.id FROM source.outcome_row AS o
JOIN campaign_map AS c ON c.old = o.campaign JOIN state_map AS s ON s.campaign = c.new AND s.digest = o.digest;

-- Of the findings with one cause the smallest stays, and brings its own recipe.
CREATE TEMP TABLE better AS
SELECT c.new AS campaign, cause, outcome AS old, kind, summary, min(size) AS size
FROM source.finding_row JOIN campaign_map AS c ON c.old = campaign GROUP BY c.new, cause;
DELETE FROM better WHERE size >= (SELECT size FROM main.finding_row AS f
    WHERE f.campaign = better.campaign AND f.cause = better.cause);
UPDATE outcome_map SET is_copied = old IN (SELECT old FROM better)
WHERE new IN (SELECT new FROM better JOIN outcome_map USING (old));

DELETE FROM main.lost_run WHERE outcome IN (SELECT new FROM outcome_map WHERE is_copied);
REPLACE INTO main.outcome_row
SELECT m.new, c.new, t.new, cut, digest, kind, cause, output, recipe, patch,
    (SELECT new FROM outcome_map WHERE old = o.parent)
FROM source.outcome_row AS o JOIN outcome_map AS m ON m.old = o.id AND is_copied
JOIN campaign_map AS c ON c.old = o.campaign JOIN trace_map AS t ON t.old = o.trace;
INSERT OR IGNORE INTO main.lost_run SELECT new, first, last FROM source.lost_run
JOIN outcome_map ON old = outcome AND is_copied;
REPLACE INTO main.finding_row SELECT campaign, cause, new, kind, summary, size FROM better JOIN outcome_map USING (old);

-- Two causes that shrank to one state are one.
UPDATE main.outcome_row AS o SET cause = s.cause FROM main.finding_row AS f, main.outcome_row AS s
WHERE f.campaign IN (SELECT new FROM campaign_map) AND s.id = f.outcome AND s.cause != f.cause
    AND o.campaign = f.campaign AND o.cause = f.cause;
DELETE FROM main.finding_row AS f WHERE campaign IN (SELECT new FROM campaign_map)
    AND cause IS NOT (SELECT cause FROM main.outcome_row WHERE id = f.outcome);

UPDATE main.campaign_row AS c
SET (states, failed) = (SELECT count(*), count(kind) FROM main.outcome_row WHERE campaign = c.id)
WHERE id IN (SELECT new FROM campaign_map);

DROP TABLE trace_map;
DROP TABLE campaign_map;
DROP TABLE state_map;
DROP TABLE outcome_map;
DROP TABLE better;
