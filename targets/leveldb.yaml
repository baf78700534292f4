# LevelDB with sync=true, through python3-plyvel
needs: [/usr/bin/python3]
prelude: |
  level() { /usr/bin/python3 -c "import plyvel
  db = plyvel.DB('db', create_if_missing=True)
  def put(first, last, value):
      with db.write_batch(sync=True) as batch:
          for n in range(first, last): batch.put(b'%03d' % n, value)
  $1"; }
setup: level 'put(0, 5, b"a")'
steps:
  - level 'put(5, 10, b"b")'
  - level 'put(8, 40, b"c" * 1500)'
  - level 'db.compact_range()'
  - level 'db.delete(b"001", sync=True)'
dump: level 'for key, value in db.iterator(verify_checksums=True):print(key, len(value), set(value))'
