-- The facts that belong to no one database. No statement here may be followed by an empty line,
-- which ends a command in single-user mode.
DO $$
DECLARE
    fact record;
BEGIN
    PERFORM set_config('search_path', 'pg_catalog', true);
    RAISE INFO 'started';
    FOR fact IN SELECT datname FROM pg_database WHERE datallowconn AND datconnlimit <> -2 LOOP
        RAISE INFO 'listed %', fact.datname;
    END LOOP;
    FOR fact IN
        SELECT 'roles and tablespaces' AS key, sum(hashtext(name))::text AS value
        FROM (SELECT rolname FROM pg_authid UNION ALL SELECT spcname FROM pg_tablespace) AS _(name)
        UNION ALL SELECT 'prepared ' || gid, transaction::text FROM pg_prepared_xact()
        UNION ALL SELECT 'slot ' || slot_name, slot_type FROM pg_get_replication_slots() WHERE NOT temporary
        UNION ALL SELECT 'setting ' || name, string_agg(quote_literal(setting), ' ') FROM pg_show_all_file_settings()
            WHERE sourcefile LIKE '%/postgresql.auto.conf' AND name IS NOT NULL GROUP BY name
        UNION ALL SELECT 'timeline', ('x' || left(pg_walfile_name(pg_current_wal_insert_lsn()), 8))::bit(32)::int::text
        -- This reads pg_xact itself, whatever the hint bits say.
        UNION ALL SELECT 'transactions', count(*)::text FROM generate_series(
                (SELECT datfrozenxid::text::bigint FROM pg_database WHERE datname = 'template0'),
                pg_snapshot_xmax(pg_current_snapshot())::text::bigint - 1) AS id
            WHERE pg_xact_status(id::text::xid8) = 'committed'
    LOOP
        RAISE INFO 'fact %=%', translate(fact.key, E'\t\n', '??'), translate(fact.value, E'\t\n=', '???');
    END LOOP;
END $$;
