system: postgres
settings:
  nodes: 1
  seed: 1
  set: no_such_setting=1
  time-limit: 15s
  workload: append
steps:
- {fault: kill, at: 1.5s, for: 1.5s, shape: one, nodes: [n1]}
- {fault: kill, at: 4.5s, for: 1.5s, shape: leader, nodes: [leader]}
- {fault: kill, at: 7.5s, for: 1.5s, shape: one, nodes: [n1]}
- {fault: kill, at: 10.5s, for: 1.5s, shape: leader, nodes: [leader]}
- {fault: kill, at: 13.5s, for: 1.5s, shape: one, nodes: [n1]}
