# Valkey with appendfsync always
needs: [valkey-server, valkey-cli]
prelude: valkey() { valkey-cli -e "$@"; }
serve: exec valkey-server --bind 127.0.0.1 --dir . --save '' --appendonly yes --appendfsync always
ready: valkey ping
steps:
  - valkey set a 1
  - valkey mset b 2 c 3
  - valkey set big "$(seq -s , 2000)"
  - valkey bgrewriteaof && until valkey info persistence | grep -q rewrite_in_progress:0; do sleep 0.02; done
  - valkey incr a
  - valkey del b
dump: valkey mget a b c big
