# Parallelised Q-network: Q(λ) with neither replay nor target network
agent: pqn
preset: pqn
lr: 2e-3
lr_schedule: linear
gamma: 0.99
gae_lambda: 0.65
hidden: [128, 128]
network: null
network_kwargs: {}
layer_norm: true
max_grad_norm: 10.0
adam_eps: 1e-6
normalize_obs: true
normalize_rewards: true
num_envs: 16
rollout_steps: 32
minibatch_size: 128
epochs: 4
epsilon: 1.0
final_epsilon: 0.02
exploration_fraction: 0.2
eval_epsilon: 0.001
stagger: false  # spread out copies whose episodes all have one length. Presets turn it on
