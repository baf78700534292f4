# NATS JetStream with file storage; before 2.10 it cannot be told to sync each message
needs: [nats-server, nc, jq]
prelude: |
  ask() {
    rm -f "$TMPDIR/done" && mkfifo "$TMPDIR/done"
    { printf 'CONNECT {"verbose":false}\r\nSUB in 1\r\nPUB %s in %d\r\n%s\r\n' "$1" ${#2} "$2"; cat "$TMPDIR/done"; } |
      nc -N 127.0.0.1 4222 | { grep -am 1 '^{'; : >"$TMPDIR/done"; } | jq -ce "select(.error == null) | ${3:-.}"
  }
serve: exec nats-server --addr 127.0.0.1 --jetstream --store_dir .
ready: nc -z 127.0.0.1 4222
steps:
  - ask '$JS.API.STREAM.CREATE.s' '{"name":"s","subjects":["m"],"storage":"file"}'
  - ask m one
  - ask m two
  - ask '$JS.API.STREAM.UPDATE.s' '{"name":"s","subjects":["m","n"],"storage":"file"}'
  - ask n three
dump: ask '$JS.API.STREAM.LIST' '' '[.streams[]? | [.config.name, .config.subjects, .state.messages]]'
