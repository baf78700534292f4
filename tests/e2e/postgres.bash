# A real PostgreSQL cluster in $WORK/pg, with 1 MiB segments, archiving on, and a unix socket only.

find_postgres() {
    BINDIR=$(find /usr/lib/postgresql/*/bin -maxdepth 0 2>/dev/null | sort -V | tail -1)
    [[ -x $BINDIR/initdb ]]
}

as_owner() {
    if ((EUID == 0)); then set -- setpriv --reuid postgres --regid postgres --clear-groups "$@"; fi
    timeout -k 5 100 "$@" 3>&-
}

make_cluster() {
    need PostgreSQL find_postgres
    mkdir -p pg/archive
    cp "$BUILD/tests/tools/no_fsync.so" pg/
    if ((EUID == 0)); then chown -R postgres: pg; fi
    as_owner "$BINDIR/initdb" -D pg/data --wal-segsize=1 --no-sync -A trust -U postgres >/dev/null
    printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$WORK/pg'" "autovacuum = off" \
        "archive_mode = on" "archive_command = 'cp %p $WORK/pg/archive/%f'" "min_wal_size = 4MB" \
        "max_wal_size = 64MB" "$@" >>pg/data/postgresql.conf
}

# Any arguments go before the server, as `env` or `strace` would.
start_server() {
    as_owner "$@" "$BINDIR/postgres" -D pg/data >>server.log 2>&1 &
    SERVER_PID=$!
    eventually "$BINDIR/pg_isready" -q -h "$WORK/pg" -U postgres
}

stop_servers() {
    [[ -n ${SERVER_PID:-} ]] || return 0
    as_owner "$BINDIR/pg_ctl" -s -D pg/data -m fast stop
    wait "$SERVER_PID"
    SERVER_PID=
}

server_sql() {
    timeout 60 "$BINDIR/psql" -XAtq -v ON_ERROR_STOP=1 -h "$WORK/pg" -U postgres -c "$1"
}

is_all_archived() {
    [[ $(server_sql "SELECT count(*) FROM pg_ls_archive_statusdir() WHERE name LIKE '%.ready'") == 0 ]]
}

# 1,200 rows in three rounds of four segments and a checkpoint. No commit overlaps a checkpoint.
drive_server() {
    server_sql 'CREATE TABLE t (n int)'
    for _ in 1 2 3; do
        for _ in 1 2 3 4; do
            server_sql 'INSERT INTO t SELECT generate_series(1, 100)'
            server_sql 'SELECT pg_switch_wal()' >/dev/null
        done
        eventually is_all_archived
        server_sql CHECKPOINT
    done
}
