system: postgres
settings:
  concurrency: 2
  nodes: 1
  rate: 5
  seed: 1
  time-limit: 15s
  workload: getset
steps: []
