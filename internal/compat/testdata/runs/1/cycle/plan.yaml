system: postgres
settings:
  concurrency: 4
  encodings: integer
  expected-consistency-model: serializable
  isolation: repeatable-read
  key-count: 2
  key-dist: uniform
  log-sql: true
  mop-delay: 500
  nodes: 1
  rate: 40
  seed: 3
  time-limit: 1s
  workload: append
steps: []
