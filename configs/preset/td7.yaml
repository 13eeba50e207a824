any:
  steps: 300_000
  algo: {normalize_rewards: false}  # known tasks keep their published units
other:
  algo: {normalize_rewards: true}
classic_control:
  steps: 50_000
  algo: {hidden: [64, 64], minibatch_size: 128, lr: 1e-3, copy_every: 50, gamma: 0.98}
  tasks:
    Pendulum: {steps: 20_000}
box2d:
  algo:
    {hidden: [64, 64], minibatch_size: 128, num_envs: 2, train_every: 2, learning_starts: 5000, n_step: 3, lr: 1e-3,
     lr_schedule: linear, copy_every: 50, action_noise: 0.3}
  tasks:
    LunarLanderContinuous: {steps: 120_000}
mujoco:  # the paper's
  algo: {learning_starts: 25_000, normalize_obs: false, pink_noise: false, bound_weight: null, priority_alpha: 0.4}
images:
  split_images: true  # so that one inside a Dict is refused too, and not flattened
goals:
  algo: {hindsight: 0.8}
