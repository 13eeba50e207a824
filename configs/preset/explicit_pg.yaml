defaults: [_sampling, _self_]
any:
  steps: 100_000
