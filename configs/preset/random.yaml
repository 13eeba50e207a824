any:
  steps: 100_000
  eval: {deterministic: false}
