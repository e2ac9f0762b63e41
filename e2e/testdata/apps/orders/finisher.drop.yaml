lockrig: 2
workload:
  script: {A: [call book], B: [after A finishes, call book], W1: [background], W2: [background]}
faults:
  - {do: drop-request, client: W1, call: query, command: 1}
