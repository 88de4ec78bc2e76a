# yaml-language-server: $schema=../../docs/system.schema.json
# Redis with Sentinel: sudo apt-get install redis-server redis-sentinel python3-redis
start:
  - only: first
    server: [redis-server, --bind, "{{.Host}}", --port, "{{.Port 6379}}", --protected-mode, no, --appendonly, yes, --repl-diskless-sync-delay, 0]
  - only: others
    server: [redis-server, --bind, "{{.Host}}", --port, "{{.Port 6379}}", --protected-mode, no, --appendonly, yes, --repl-diskless-sync-delay, 0,
             --replicaof, "{{.First.Host}}", "{{.First.Port 6379}}"]
  - only: others
    wait: {command: [redis-cli, -h, "{{.Host}}", -p, "{{.Port 6379}}", role], prints: ^connected$}
  - files:
      sentinel.conf: |
        bind {{.Host}}
        port {{.Port 26379}}
        sentinel monitor db {{.First.Host}} {{.First.Port 6379}} {{.Majority}}
        sentinel down-after-milliseconds db 500
        sentinel failover-timeout db 2000
  - server: [redis-sentinel, sentinel.conf]
ready:
  # A replica that is in step, or a master that has one; and a Sentinel that can fail over.
  - {command: [redis-cli, -h, "{{.Host}}", -p, "{{.Port 6379}}", info, replication], prints: "link_status:up|connected_slaves:[1-9]"}
  - {command: [redis-cli, -h, "{{.Host}}", -p, "{{.Port 26379}}", sentinel, ckquorum, db], prints: "^OK {{len .Nodes}} usable"}
leader: {command: [redis-cli, -h, "{{.Host}}", -p, "{{.Port 6379}}", role], prints: ^master$}
client:
  command: [/usr/bin/python3, client.py]
workloads: [set, counter]
faults: [partition-leader]
flags: {time-limit: 10, nemesis-interval: 5}
