-- Adds the attached results `source` to `main`. merge.c has matched the campaigns, in campaign_map.
-- Traces are matched by digest, and outcomes by campaign, digest and symptom, so doing it again adds
-- nothing.
INSERT OR IGNORE INTO main.trace_row (digest, size, path) SELECT digest, size, path FROM source.trace_row;
CREATE TEMP TABLE trace_map (old INTEGER PRIMARY KEY, new INTEGER NOT NULL);
INSERT INTO trace_map SELECT s.id, m.id FROM source.trace_row AS s JOIN main.trace_row AS m USING (digest);
INSERT INTO main.trace_chunk SELECT new, position, bytes FROM source.trace_chunk JOIN trace_map ON old = trace
WHERE new NOT IN (SELECT trace FROM main.trace_chunk);
INSERT INTO main.operation_row
SELECT new, seq, pid, op, path, new_path, offset, length, process, ack
FROM trace_map JOIN source.operation_row ON trace = old
WHERE old IN (SELECT old FROM trace_map WHERE NOT EXISTS (SELECT 1 FROM main.operation_row WHERE trace = new));

INSERT OR IGNORE INTO main.campaign_trace SELECT c.new, t.new FROM source.campaign_trace
JOIN campaign_map AS c ON c.old = campaign JOIN trace_map AS t ON t.old = trace;
INSERT OR IGNORE INTO main.campaign_gap SELECT new, gap FROM source.campaign_gap JOIN campaign_map ON old = campaign;

INSERT OR IGNORE INTO main.campaign_note SELECT new, name, value FROM source.campaign_note
JOIN campaign_map ON old = campaign;
INSERT INTO main.finding_novelty SELECT new, cause, is_new FROM source.finding_novelty
JOIN campaign_map ON old = campaign WHERE true ON CONFLICT DO UPDATE SET is_new = min(is_new, excluded.is_new);

-- Each state once for each symptom: as the results have it, or else as the first in the source.
CREATE TEMP TABLE incoming AS
SELECT o.id AS id, c.new AS campaign, digest || coalesce(symptom, kind, '') AS state
FROM source.outcome_row AS o JOIN campaign_map AS c ON c.old = o.campaign;
CREATE TEMP TABLE state_map (campaign INTEGER, state TEXT, new INTEGER, old INTEGER,
    PRIMARY KEY (campaign, state)) WITHOUT ROWID;
INSERT OR IGNORE INTO state_map SELECT campaign, digest || coalesce(symptom, kind, ''), id, NULL
FROM main.outcome_row WHERE campaign IN (SELECT new FROM campaign_map);
INSERT INTO state_map
SELECT campaign, state, (SELECT coalesce(max(id), 0) FROM main.outcome_row) + row_number() OVER (ORDER BY old), old
FROM (SELECT campaign, state, min(id) AS old FROM incoming GROUP BY campaign, state) AS o
WHERE NOT EXISTS (SELECT 1 FROM state_map AS s WHERE s.campaign = o.campaign AND s.state = o.state);
CREATE TEMP TABLE outcome_map (old INTEGER PRIMARY KEY, new INTEGER NOT NULL, is_copied INTEGER);
INSERT INTO outcome_map SELECT id, new, old IS id FROM incoming JOIN state_map USING (campaign, state);

-- Of the findings with one cause the one with the best example stays, and brings its own recipe.
CREATE TEMP TABLE better AS
SELECT c.new AS campaign, cause, outcome AS old, kind, summary, min(example_rank) AS example_rank,
    harm, filesystems, confirmed, noise
FROM source.finding_row JOIN campaign_map AS c ON c.old = campaign GROUP BY c.new, cause;
DELETE FROM better WHERE example_rank >= (SELECT example_rank FROM main.finding_row AS f
    WHERE f.campaign = better.campaign AND f.cause = better.cause);
UPDATE outcome_map SET is_copied = old IN (SELECT old FROM better)
WHERE new IN (SELECT new FROM better JOIN outcome_map USING (old));

DELETE FROM main.lost_run WHERE outcome IN (SELECT new FROM outcome_map WHERE is_copied);
REPLACE INTO main.outcome_row
SELECT m.new, c.new, t.new, cut, digest, kind, symptom, cause, output, recipe, patch,
    (SELECT new FROM outcome_map WHERE old = o.parent)
FROM source.outcome_row AS o JOIN outcome_map AS m ON m.old = o.id AND is_copied
JOIN campaign_map AS c ON c.old = o.campaign JOIN trace_map AS t ON t.old = o.trace;
INSERT OR IGNORE INTO main.lost_run SELECT new, first, last FROM source.lost_run
JOIN outcome_map ON old = outcome AND is_copied;
REPLACE INTO main.finding_row SELECT campaign, cause, new, kind, summary, example_rank, harm, filesystems, confirmed, noise
FROM better JOIN outcome_map USING (old);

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
DROP TABLE incoming;
