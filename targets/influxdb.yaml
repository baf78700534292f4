# InfluxDB 1, with wal-fsync-delay=0
needs: [influxd, curl]
prelude: |
  query() { curl -sSf http://127.0.0.1:8086/query -H 'Accept: application/csv' -d db=d --data-urlencode "q=$1"; }
  write() { curl -sSf 'http://127.0.0.1:8086/write?db=d' -d "$1"; }
serve: |
  cat >"$TMPDIR/conf" <<END
  reporting-enabled = false
  [meta]
  dir = "meta"
  [data]
  dir = "data"
  wal-dir = "wal"
  wal-fsync-delay = "0s"
  cache-snapshot-write-cold-duration = "1s"
  [monitor]
  store-enabled = false
  [http]
  bind-address = "127.0.0.1:8086"
  log-enabled = false
  [logging]
  level = "warn"
  END
  INFLUXDB_REPORTING_DISABLED=true exec influxd -config "$TMPDIR/conf"
ready: curl -sf http://127.0.0.1:8086/ping
steps:
  - query 'CREATE DATABASE d'
  - write 'm,k=a v=1 1'
  - write 'm,k=b v=2 2'
  - until find data -name '*.tsm' | grep -q .; do sleep 0.1; done
  - write 'm,k=a v=3 3'
  - query "DELETE FROM m WHERE k = 'b'"
dump: query 'SHOW DATABASES' && query 'SELECT * FROM m'
