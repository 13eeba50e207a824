defaults: [_learning, _stagger, _self_]
states:  # the policy must learn more slowly than the critic, or it settles on the critic's early errors
  algo: {q_per_action: true, lr: 2e-4, value_lr: 1e-3, entropy_weight: 0.02, gae_lambda: 0.3, rollout_steps: 16}
classic_control:
  tasks:
    CartPole: {algo: {lr: 1e-4}}
    Pendulum: {algo: {gamma: 0.97}}
