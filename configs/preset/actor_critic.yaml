defaults: [_learning, _stagger, _self_]
states:
  algo: {lr: 1e-3, discount_steps: false}
