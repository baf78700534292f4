# etcd, one member, which syncs its log before each reply
needs: [etcd, etcdctl, curl]
prelude: export ETCDCTL_API=3
serve: >
  exec etcd --data-dir data --snapshot-count 4 --heartbeat-interval 5 --election-timeout 25
  --logger zap --log-level warn
ready: curl -sf http://127.0.0.1:2379/health
steps:
  - etcdctl put a 1
  - etcdctl put b "$(seq -s , 2000)"
  - etcdctl put a 2
  - etcdctl del b
  - etcdctl compaction --physical 4
  - etcdctl defrag
  - etcdctl put c 3
dump: etcdctl get --prefix ''
