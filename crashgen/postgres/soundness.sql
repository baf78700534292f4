-- After a recovery, in each database: raises an error for a damaged index, and lists the ledger.
DO $$
DECLARE
    index record;
    has_amcheck boolean = pg_catalog.to_regprocedure('powercut.bt_index_check(regclass, boolean)') IS NOT NULL;
BEGIN
    PERFORM set_config('search_path', 'pg_catalog', true);
    FOR index IN SELECT oid, relam FROM pg_class JOIN pg_index ON indexrelid = oid
        WHERE oid >= 16384 AND relkind = 'i' AND relpersistence <> 't' AND indisvalid AND indisready
            AND NOT EXISTS (SELECT FROM pg_lock_status() WHERE pid IS NULL
                AND mode = 'AccessExclusiveLock' AND relation IN (indexrelid, indrelid))
    LOOP
        IF pg_relation_size(index.oid) = 0 THEN
            RAISE 'index % has no first page', index.oid::regclass;
        ELSIF index.relam = 403 AND has_amcheck THEN
            BEGIN
                PERFORM powercut.bt_index_check(index.oid, true);
            EXCEPTION WHEN insufficient_privilege OR undefined_function OR undefined_table OR raise_exception THEN
                NULL; -- its expression cannot be evaluated here, which says nothing of its pages
            END;
        END IF;
    END LOOP;
    IF to_regclass('powercut.commits') IS NOT NULL THEN
        RAISE INFO 'ledger %', (SELECT string_agg(id::text, ' ' ORDER BY id + 0) FROM powercut.commits WHERE filler IS NOT NULL);
    END IF;
END $$;
