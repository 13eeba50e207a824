# Proximal policy optimisation with the clipped objective
defaults: [_network, _self_]
agent: ppo
preset: ppo
objective: clip
lr: 6e-4
num_envs: 16
rollout_steps: 128
minibatch_size: 128
epochs: 10
gae_lambda: 0.95
clip: 0.2
kl_target: 0.01  # this and the next are for objective=penalty
initial_kl_weight: 1.0
value_weight: 0.25
normalize_advantages: true  # in each minibatch
recompute_advantages: true  # before each epoch
final_log_std: null  # null: the spread is learnt. Else it falls to this, slowly at first
bound_weight: null  # of a penalty on mean actions beyond their bounds
memory: null  # gru or lstm gives the policy and the critic a memory
memory_size: 64
memory_steps: 16  # how far back gradients go
pink_fraction: 0.3
stagger: false  # spread out copies whose episodes all have one length. Presets turn it on
