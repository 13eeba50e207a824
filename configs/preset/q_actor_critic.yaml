defaults: [_learning, _self_]
classic_control:
  tasks:
    CartPole: {algo: {lr: 1e-4}}
    Pendulum: {algo: {gamma: 0.97}}
