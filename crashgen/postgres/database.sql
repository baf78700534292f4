-- The facts of one database. Its tables count as ROWS:HASH, and reading them verifies their checksums.
-- The ledger is left out: nothing may read it while the server is recorded.
DO $$
DECLARE
    relation record;
    row_count bigint;
    row_hash numeric;
    counts bigint[] = '{0, 0}';
    hashes numeric[] = '{0, 0}';
BEGIN
    -- So that the text of a row is the same in every session.
    PERFORM set_config('search_path', 'pg_catalog', true), set_config('timezone', 'UTC', true),
        set_config('datestyle', 'ISO', true), set_config('intervalstyle', 'postgres', true),
        set_config('bytea_output', 'hex', true), set_config('extra_float_digits', '1', true);
    -- Users' objects begin at this oid. A prepared transaction can lock one against all readers.
    FOR relation IN SELECT oid, relname, relkind, relispopulated, 1 + (relpersistence = 'u')::int AS part
        FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'm', 'p', 'v', 'S') AND relpersistence <> 't'
            AND oid IS DISTINCT FROM to_regclass('powercut.commits')
            AND oid NOT IN (SELECT l.relation FROM pg_lock_status() AS l
                WHERE pid IS NULL AND mode = 'AccessExclusiveLock' AND l.relation IS NOT NULL)
    LOOP
        hashes[1] = hashes[1] + hashtextextended(relation.relname, relation.oid::bigint);
        IF relation.relkind IN ('r', 'm') AND relation.relispopulated THEN
            EXECUTE format('SELECT count(*), sum(hashtextextended((whole.*)::text, %s)) FROM ONLY %s AS whole',
                relation.oid, relation.oid::regclass) INTO row_count, row_hash;
            counts[relation.part] = counts[relation.part] + row_count;
            hashes[relation.part] = hashes[relation.part] + coalesce(row_hash, 0);
        ELSIF relation.relkind = 'S' AND relation.part = 1 THEN
            -- How far it has come, whichever way it counts.
            RAISE INFO 'fact sequence %.%=%', current_database(), translate(relation.oid::regclass::text, E'\t\n', '??'),
                coalesce((SELECT (pg_sequence_last_value(seqrelid) * sign(seqincrement::numeric))::text
                    FROM pg_sequence WHERE seqrelid = relation.oid AND NOT seqcycle), '');
        END IF;
    END LOOP;
    RAISE INFO 'fact database %=%:%', current_database(), counts[1], hashes[1];
    IF counts[2] > 0 THEN
        RAISE INFO 'fact unlogged %=%:%', current_database(), counts[2], hashes[2];
    END IF;
END $$;
