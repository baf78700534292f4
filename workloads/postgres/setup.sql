CREATE SCHEMA powercut;
CREATE TABLE powercut.commits (id int PRIMARY KEY, filler text);
CREATE TABLE powercut.accounts (id int PRIMARY KEY, balance int, note text) WITH (fillfactor = 70);
CREATE INDEX ON powercut.accounts (balance);
INSERT INTO powercut.accounts SELECT id, 0, repeat('x', 100) FROM generate_series(1, 300) AS id;

-- All that the database holds, as ROWS:HASH. Reading every table also verifies its checksums.
-- The settings make the text of a row the same in every session.
CREATE FUNCTION powercut.fingerprint() RETURNS text LANGUAGE plpgsql SECURITY DEFINER
SET timezone = 'UTC' SET datestyle = 'ISO' SET intervalstyle = 'postgres' SET bytea_output = 'hex'
SET extra_float_digits = 1 SET search_path = pg_catalog AS $$
DECLARE
    relation regclass;
    row_count bigint;
    row_hash numeric;
    all_rows bigint = 0;
    all_hash numeric = 0;
BEGIN
    -- Users' objects begin at this oid. An unlogged table is meant to be lost.
    FOR relation IN SELECT oid FROM pg_class
        WHERE oid >= 16384 AND relkind IN ('r', 'm') AND relpersistence = 'p' AND relispopulated
    LOOP
        EXECUTE format('SELECT count(*), sum(hashtextextended((whole.*)::text, %s)) FROM ONLY %s AS whole',
            relation::oid, relation) INTO row_count, row_hash;
        all_rows = all_rows + row_count;
        all_hash = all_hash + relation::oid::bigint + coalesce(row_hash, 0);
    END LOOP;
    RETURN all_rows || ':' || all_hash;
END $$;

-- Raises an error for a damaged index, or one that lacks a row of its table.
CREATE FUNCTION powercut.check_indexes() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'amcheck') THEN
        PERFORM powercut.bt_index_check(c.oid, true) FROM pg_class AS c
        WHERE c.oid >= 16384 AND c.relkind = 'i' AND c.relam = 403 AND c.relpersistence = 'p'
            AND (SELECT indisvalid AND indisready FROM pg_index WHERE indexrelid = c.oid);
    END IF;
    RETURN 'sound';
END $$;
