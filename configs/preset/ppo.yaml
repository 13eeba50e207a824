# By family, then by task within it. Tuned on seeds from 1000.
defaults: [_learning, _self_]
classic_control:
  steps: 300_000
  algo: {num_envs: 8, rollout_steps: 128, minibatch_size: 256, lr: 2e-3}
  tasks:
    CartPole:
      steps: 100_000
box2d:
  algo: {}
mujoco:
  algo: {lr: 6e-4, gamma: 0.99, gae_lambda: 0.92, initial_log_std: -0.7}
  tasks:
    Hopper:
      algo: {gamma: 0.993, gae_lambda: 0.95, initial_log_std: -0.3}
    HalfCheetah:
      algo: {lr: 1e-3, gamma: 0.98, normalize_advantages: false}
images:
  algo: {hidden: [], lr: 5e-4, num_envs: 8, minibatch_size: 256, epochs: 3, clip: 0.1, value_weight: 0.5, entropy_weight: 0.01, recompute_advantages: false}
