system: postgres
settings:
  concurrency: 2
  nodes: 2
  rate: 20
  reads: replica
  seed: 1
  time-limit: 2s
  workload: getset
steps:
- {fault: partition-leader, at: 1s, for: 1s, shape: leader, nodes: [leader]}
