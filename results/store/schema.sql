-- Results, format 2. The views are the interface; the tables may change, with a migration.
-- A table that says IF NOT EXISTS is as in format 1, to the letter, and a migration leaves it alone.
CREATE TABLE IF NOT EXISTS trace_row (
    id INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    path TEXT -- where it was last seen, for a large trace that no failure has needed
);
-- Position -1, if a trace has it, is the digest of another, whose file is the prefix of its stream.
CREATE TABLE IF NOT EXISTS trace_chunk ( -- the trace file as one zstd stream
    trace INTEGER NOT NULL,
    position INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (trace, position)
);
CREATE TABLE IF NOT EXISTS operation_row (
    trace INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    op TEXT NOT NULL,
    path TEXT NOT NULL,
    new_path TEXT,
    offset INTEGER,
    length INTEGER,
    process TEXT,
    ack TEXT,
    PRIMARY KEY (trace, seq)
) WITHOUT ROWID;
CREATE TABLE campaign_row (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    identity TEXT NOT NULL, -- shared by the shards of one campaign, and by its copies
    started TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
    workload TEXT NOT NULL,
    policy TEXT,
    model TEXT NOT NULL,
    seed INTEGER NOT NULL,
    sector INTEGER NOT NULL,
    checker TEXT NOT NULL,
    argument TEXT,
    directory TEXT,
    working_directory TEXT,
    timeout_us INTEGER NOT NULL,
    seal TEXT, -- proves to its author that the checker is theirs
    dropped_syncs TEXT, -- by ablate
    shards INTEGER NOT NULL,
    operations INTEGER NOT NULL DEFAULT 0,
    syncs INTEGER NOT NULL DEFAULT 0,
    states INTEGER NOT NULL DEFAULT 0,
    failed INTEGER NOT NULL DEFAULT 0,
    shares_network INTEGER NOT NULL,
    has_garbage INTEGER NOT NULL,
    lineage TEXT -- shared by the campaigns that could go on with each other; NULL from format 1
);
CREATE TABLE campaign_gap ( -- what the recorder did not see
    campaign INTEGER NOT NULL,
    gap TEXT NOT NULL,
    PRIMARY KEY (campaign, gap)
) WITHOUT ROWID;
CREATE TABLE campaign_shard (
    campaign INTEGER NOT NULL,
    shard INTEGER NOT NULL,
    checker_runs INTEGER NOT NULL,
    exhaustive INTEGER NOT NULL,
    seconds REAL NOT NULL,
    run TEXT NOT NULL, -- tells this run of the shard from any other
    complete_to INTEGER NOT NULL, -- -1 for not even every prefix
    PRIMARY KEY (campaign, shard)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS campaign_trace (
    campaign INTEGER NOT NULL,
    trace INTEGER NOT NULL,
    PRIMARY KEY (campaign, trace)
) WITHOUT ROWID;
CREATE TABLE outcome_row (
    id INTEGER PRIMARY KEY,
    campaign INTEGER NOT NULL,
    trace INTEGER NOT NULL,
    cut INTEGER NOT NULL,
    digest TEXT NOT NULL,
    kind TEXT, -- NULL if it passed
    symptom TEXT, -- NULL too for a failure from format 1
    cause TEXT,
    output TEXT NOT NULL,
    recipe TEXT NOT NULL,
    patch BLOB, -- of a state that a kernel made, compressed: the recipe then only explains it
    parent INTEGER -- if the trace is of a recovery: the outcome that it ran on
);
CREATE INDEX outcome_by_campaign ON outcome_row (campaign, cause);
CREATE TABLE IF NOT EXISTS lost_run ( -- operations with consecutive numbers
    outcome INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    PRIMARY KEY (outcome, first)
) WITHOUT ROWID;
CREATE TABLE finding_row (
    campaign INTEGER NOT NULL,
    cause TEXT NOT NULL,
    outcome INTEGER NOT NULL,
    kind TEXT NOT NULL,
    summary TEXT NOT NULL,
    example_rank INTEGER NOT NULL, -- of two examples, the lower is the better
    harm INTEGER, -- 1 lost, 2 damaged, 3 unusable, 4 before the first ack
    filesystems TEXT,
    confirmed INTEGER,
    noise TEXT, -- folded lines of output that its symptom leaves out
    PRIMARY KEY (campaign, cause)
) WITHOUT ROWID;
CREATE TABLE campaign_note ( -- see comparison.h
    campaign INTEGER NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (campaign, name)
) WITHOUT ROWID;
CREATE TABLE finding_novelty ( -- of a finding that was compared with a baseline
    campaign INTEGER NOT NULL,
    cause TEXT NOT NULL,
    is_new INTEGER NOT NULL,
    PRIMARY KEY (campaign, cause)
) WITHOUT ROWID;

CREATE VIEW campaigns AS
SELECT id, started, workload, policy, model, seed, operations, syncs, states,
    sum(checker_runs) AS checker_runs, failed, sum(exhaustive) = shards AS exhaustive,
    round(max(seconds), 3) AS seconds,
    CASE WHEN count(*) = shards THEN nullif(min(complete_to), -1) END AS complete_to
FROM campaign_row JOIN campaign_shard ON campaign = id GROUP BY id;

CREATE VIEW gaps AS SELECT campaign, gap FROM campaign_gap;

CREATE VIEW outcomes AS
SELECT o.id AS id, o.campaign AS campaign, cut, digest,
    CASE WHEN o.kind IS NULL THEN 'pass' ELSE 'fail' END AS verdict,
    f.outcome AS finding, output, trace, parent, coalesce(symptom, o.kind) AS symptom
FROM outcome_row AS o LEFT JOIN finding_row AS f ON f.campaign = o.campaign AND f.cause = o.cause;

CREATE VIEW findings AS
SELECT outcome AS id, campaign, kind, summary,
    (SELECT count(*) FROM outcome_row AS o WHERE o.campaign = f.campaign AND o.cause = f.cause)
        AS states,
    coalesce((SELECT symptom FROM outcome_row WHERE id = f.outcome), kind) AS symptom, confirmed,
    (SELECT is_new FROM finding_novelty AS n WHERE n.campaign = f.campaign AND n.cause = f.cause) AS is_new
FROM finding_row AS f;

CREATE VIEW triage AS
SELECT id AS finding,
    row_number() OVER (ORDER BY max(coalesce(harm, 3), 2), confirmed_or_allowed DESC, harm, states DESC, id) AS place,
    CASE harm WHEN 1 THEN 'lost' WHEN 2 THEN 'damaged' WHEN 3 THEN 'unusable' WHEN 4 THEN 'before-acks' END AS harm,
    filesystems
FROM (SELECT id, states, harm, filesystems,
        f.confirmed IS 1 OR coalesce(filesystems, '') != '' AS confirmed_or_allowed
    FROM findings AS f JOIN finding_row AS r ON r.campaign = f.campaign AND outcome = id);

CREATE VIEW operations AS
SELECT campaign, trace, seq, pid, op, path, new_path, offset, length, process, ack
FROM campaign_trace JOIN operation_row USING (trace);

CREATE VIEW lost AS
SELECT outcome, seq, op, path, new_path
FROM lost_run JOIN outcome_row AS o ON o.id = outcome
JOIN operation_row AS p ON p.trace = o.trace AND seq BETWEEN first AND last;
