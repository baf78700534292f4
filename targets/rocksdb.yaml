# RocksDB with sync=true, through its C library, since ldb syncs no write
needs: [ldb, /usr/bin/python3]
prelude: |
  put() { /usr/bin/python3 -c "from ctypes import *
  from ctypes.util import find_library
  rocks, error = CDLL(find_library('rocksdb')), c_char_p()
  def call(name, *arguments):
      function = getattr(rocks, 'rocksdb_' + name)
      function.restype = c_void_p
      result = c_void_p(function(*arguments))
      assert not error, error.value
      return result
  db, options = call('open', call('options_create'), b'db', byref(error)), call('writeoptions_create')
  call('writeoptions_set_sync', options, 1)
  call('put', db, options, b'$1', c_size_t(1), b'v' * $2, c_size_t($2), byref(error))
  call('close', db)"; }
setup: ldb --db=db put --create_if_missing a 1
steps:
  - put b 1
  - put c 40000
  - ldb --db=db compact
  - put a 2
dump: ldb --db=db scan
