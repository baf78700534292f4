# Redis with appendfsync always
needs: [redis-server, redis-cli]
prelude: redis() { redis-cli -e "$@"; }
serve: exec redis-server --bind 127.0.0.1 --dir . --save '' --appendonly yes --appendfsync always
ready: redis ping
steps:
  - redis set a 1
  - redis mset b 2 c 3
  - redis set big "$(seq -s , 2000)"
  - redis bgrewriteaof && until redis info persistence | grep -q rewrite_in_progress:0; do sleep 0.02; done
  - redis incr a
  - redis del b
dump: redis mget a b c big
