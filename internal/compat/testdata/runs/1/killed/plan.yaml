system: postgres
settings:
  concurrency: 2
  nodes: 1
  rate: 5
  seed: 1
  time-limit: 15s
  workload: getset
steps:
- {fault: pause, at: 1.5s, for: 1.5s, shape: one, nodes: [n1]}
- {fault: pause, at: 4.5s, for: 1.5s, shape: leader, nodes: [leader]}
- {fault: pause, at: 7.5s, for: 1.5s, shape: one, nodes: [n1]}
- {fault: pause, at: 10.5s, for: 1.5s, shape: leader, nodes: [leader]}
- {fault: pause, at: 13.5s, for: 1.5s, shape: one, nodes: [n1]}
