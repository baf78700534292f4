# ZooKeeper, standalone, with forceSync=yes
needs: [java, nc, /usr/share/zookeeper/bin/zkServer.sh, /usr/bin/python3]
prelude: |
  zk() { /usr/bin/python3 -c "from kazoo.client import KazooClient
  zk = KazooClient('127.0.0.1:2181')
  zk.start(60)
  $1"; }
serve: >
  exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xshare:auto -Xmx64m
  -Dzookeeper.forceSync=yes -Dzookeeper.snapCount=6 -Dzookeeper.preAllocSize=64
  -Dzookeeper.admin.enableServer=false -Dzookeeper.jmx.log4j.disable=true
  -Dorg.slf4j.simpleLogger.defaultLogLevel=off -Dorg.slf4j.simpleLogger.log.org.apache.zookeeper.server.ZooKeeperServerMain=error
  -cp /usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar org.apache.zookeeper.server.ZooKeeperServerMain 2181 data
ready: echo srvr | nc -w 1 127.0.0.1 2181 | grep -q Mode # it can hang on a server that is half up
steps:
  - zk "zk.create('/a', b'1')"
  - zk "zk.create('/b', b'2' * 5000)"
  - zk "zk.set('/a', b'3')"
  - zk "zk.delete('/b')"
dump: zk "for name in sorted(zk.get_children('/')):print(name, zk.get('/' + name)[0])"
