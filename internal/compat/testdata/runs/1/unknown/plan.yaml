system: postgres
settings:
  concurrency: 1
  nodes: 1
  rate: 10
  seed: 1
  time-limit: 1s
  workload: getset
steps: []
