# beanstalkd with -f0, which syncs its log at each write
needs: [beanstalkd, nc]
prelude: |
  ask() { printf '%s\r\n' "$@" quit | nc 127.0.0.1 11300; }
  put() { ask "put 1 0 60 ${#1}" "$1" | grep INSERTED; }
serve: exec beanstalkd -l 127.0.0.1 -b . -f0 -s 16384
ready: nc -z 127.0.0.1 11300
steps:
  - put one
  - put "$(seq -s , 1500)"
  - put "$(seq -s , 1600)"
  - ask 'delete 2' | grep DELETED
  - put "$(seq -s , 1700)"
  - ask 'delete 1' | grep DELETED
dump: ask 'peek 1' 'peek 2' 'peek 3' 'peek 4'
