defaults: [dqn, _self_]
classic_control:
  tasks:
    CartPole: {algo: {target_every: 150}}
