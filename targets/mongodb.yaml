# MongoDB's WiredTiger, with j:true
needs: [mongod, /usr/bin/python3, nc]
prelude: |
  mongo() { /usr/bin/python3 -c "import pymongo
  client = pymongo.MongoClient('127.0.0.1', journal=True)
  t = client.d.t
  $1"; }
serve: >
  exec mongod --dbpath . --bind_ip 127.0.0.1 --nounixsocket --quiet --wiredTigerCacheSizeGB 0.25
  --setParameter diagnosticDataCollectionEnabled=false --wiredTigerEngineConfigString 'log=(file_max=1MB)'
ready: nc -z 127.0.0.1 27017
steps:
  - mongo 't.insert_one(dict(_id=1, v=1))'
  - mongo 't.insert_one(dict(_id=2, v="b" * 9000))'
  - mongo 'client.admin.command("fsync")'
  - mongo 'client.d.command("createIndexes", "t", indexes=[dict(key=dict(w=1), name="w")], writeConcern=dict(j=True))'
  - mongo 't.delete_one(dict(_id=1))'
dump: mongo 'print(*t.find().sort("_id"), *sorted(set(t.index_information()) - {"_id_"}), sep="\n")'
