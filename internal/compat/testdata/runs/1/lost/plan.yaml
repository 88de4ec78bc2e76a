system: postgres
settings:
  concurrency: 1
  nodes: 1
  rate: 20
  recovery-timeout: 5s
  seed: 2
  set: synchronous_commit=off
  time-limit: 2s
  workload: set
steps:
- {fault: power-loss, at: 1s, for: 1s, shape: all, nodes: [n1]}
