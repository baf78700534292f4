# LMDB, which syncs each commit
needs: [mdb_load, mdb_dump]
prelude: |
  put() { for n in $(seq "$1" "$2"); do echo "k$n" && seq -s , "$3"; done | mdb_load -T $4 .; }
setup: put 1 3 1
steps:
  - put 4 40 50
  - put 1 2 2000
  - put 1 5 5 '-s other'
  - put 1 40 2
dump: mdb_dump -p . | grep -v '^ .*\\00' && mdb_dump -p -a .
