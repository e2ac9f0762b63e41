lockrig: 1
about: 'A''s buy succeeded after the stock had run out: 2 sales from a stock of 1.'
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, buy, release]
    C: [after A reads, poll, buy, release]
  stock: 1
faults:
  - {do: pause, client: A, call: write, until: rival-released}
expect: [oversold/limit]
