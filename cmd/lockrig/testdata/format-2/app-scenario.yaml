lockrig: 2
about: 'B''s buy succeeded after the stock had run out: 2 sales from a stock of 1.'
nodes: 1
ttl: 30s
workload:
  script:
    A: [buy]
    B: [after fault, buy]
  stock: 1
faults:
  - {do: hold-request, client: A, call: query, command: 6, until: rivals-wait}
expect: [oversold/violation]
