# Advantage actor-critic: n-step and synchronous
defaults: [_network, _self_]
agent: a2c
preset: a2c
lr: 1e-3
value_lr: null  # the critic's own step size. null: lr
num_envs: 8
rollout_steps: 8
gae_lambda: 1.0  # the plain n-step return
value_weight: 0.5
normalize_advantages: false
memory: null  # gru or lstm gives the policy and the critic a memory
memory_size: 64
memory_steps: 16  # how far back gradients go
pink_fraction: 0.3
stagger: false  # spread out copies whose episodes all have one length. Presets turn it on
