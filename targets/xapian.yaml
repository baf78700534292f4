# Xapian's glass backend, which syncs each commit
needs: [xapian-check, /usr/bin/python3]
prelude: |
  xapian() { /usr/bin/python3 -c "import xapian
  db = xapian.WritableDatabase('db', xapian.DB_CREATE_OR_OPEN)
  def add(first, last):
      for n in range(first, last):
          doc = xapian.Document()
          doc.set_data(str(n) * 50)
          for word in range(20): doc.add_term(f'w{n * word % 997}')
          db.replace_document(n, doc)
  $1
  db.commit()"; }
setup: xapian 'add(1, 20)'
steps:
  - xapian 'add(20, 40)'
  - xapian 'add(40, 60)'
  - xapian 'for n in range(1, 30):db.delete_document(n)'
  - xapian 'add(60, 80)'
dump: |
  xapian-check db >&2 && xapian 'for entry in db.postlist(""):
      doc = db.get_document(entry.docid)
      print(entry.docid, len(doc.get_data()), doc.termlist_count())'
