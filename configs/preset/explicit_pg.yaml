defaults: [_sampling, _self_]
any:
  steps: 100_000
finite:
  tasks:
    CliffWalking: {algo: {entropy_weight: 1.0}}  # or it settles for standing safely still
