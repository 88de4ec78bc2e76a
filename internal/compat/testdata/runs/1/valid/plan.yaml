system: postgres
settings:
  concurrency: 2
  nodes: 1
  rate: 12
  seed: 1
  time-limit: 3s
  workload: register
steps:
- {fault: kill, at: 1s, for: 1s, shape: one, nodes: [n1]}
