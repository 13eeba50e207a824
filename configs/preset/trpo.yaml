defaults: [_learning, _stagger, _self_]
states:
  algo: {entropy_weight: 0.1, gae_lambda: 0.5, rollout_steps: 128, lr: 3e-4}
classic_control:
  tasks:
    Pendulum:  # each rollout is whole episodes, so that it shows both the swing and the balancing
      steps: 200_000
      algo:
        {num_envs: 10, rollout_steps: 200, epochs: 10, gamma: 0.95, gae_lambda: 0.8, activation: relu,
         initial_log_std: 0.0, entropy_weight: 0.01}
box2d:
  tasks:
    LunarLander: {algo: {gae_lambda: 0.97, rollout_steps: 128, epochs: 10, initial_log_std: 0.0}}
    LunarLanderContinuous:
      algo: {activation: relu, rollout_steps: 256, epochs: 10, initial_log_std: 0.0, pink_fraction: 0.0}
mujoco:
  tasks:
    Walker2d:
      algo:
        gamma: 0.995
        gae_lambda: 0.9
        max_kl: 0.025
        rollout_steps: 128
        epochs: 20
        cg_iterations: 20
        cg_damping: 0.02
        fisher_stride: 1
    HalfCheetah: {algo: {gamma: 0.985, gae_lambda: 0.92, initial_log_std: -0.8}}
