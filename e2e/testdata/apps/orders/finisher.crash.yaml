lockrig: 2
workload:
  script: {A: [call book], B: [after fault, call book], W1: [background], W2: [background]}
faults:
  - {do: crash, client: W1, call: query, command: 1}
