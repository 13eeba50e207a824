defaults: [_learning, _self_]
mujoco:
  algo: {num_envs: 16, rollout_steps: 5, lr: 4e-4, value_lr: 3e-3, gae_lambda: 0.95, initial_log_std: -0.7, max_grad_norm: null}
  tasks:
    Hopper: {algo: {gamma: 0.995}}
    Walker2d:  # it learns to stand first, and needs large steps and much noise to go on from there
      algo:
        rollout_steps: 32
        lr: 4e-3
        value_lr: 5e-3
        gamma: 0.995
        gae_lambda: 0.9
        initial_log_std: -0.2
        max_grad_norm: 0.5
        normalize_advantages: true
    HalfCheetah:
      algo: {rollout_steps: 32, lr: 2e-3, value_lr: null, gamma: 0.97, initial_log_std: -1.0, max_grad_norm: 0.5}
images:
  algo: {hidden: [], num_envs: 16, rollout_steps: 5, lr: 7e-4, entropy_weight: 0.01}
