# Samba's TDB, with transactions
needs: [tdbtool, tdbdump]
prelude: |
  tdb() { printf '%s\n' transaction_start "$@" transaction_commit | tdbtool db; }
setup: printf 'create db\nstore a 1\n' | tdbtool
repair: tdbtool db info
steps:
  - tdb 'store b 2' 'store c 3'
  - tdb "store d $(seq -s , 900)" "store e $(seq -s , 900)" "store f $(seq -s , 900)"
  - tdb 'delete a' 'store b 4'
dump: tdbdump db
