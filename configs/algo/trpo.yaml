# Trust region policy optimisation under a KL constraint
defaults: [_network, _self_]
agent: trpo
preset: trpo
objective: constraint
max_kl: 0.02  # δ
kl_weight: 3.0  # β, for objective=penalty
anneal_policy: true  # lr_schedule also shrinks the policy's steps
cg_iterations: 10
cg_damping: 0.1
fisher_stride: 2  # the Fisher matrix is estimated on every nth sample
backtracks: 10
backtrack_factor: 0.8
num_envs: 16
rollout_steps: 64
gae_lambda: 0.95
normalize_advantages: true
lr: 1e-3  # this and the next two are the critic's
epochs: 5
minibatch_size: 128
pink_fraction: 0.3
stagger: false  # spread out copies whose episodes all have one length. Presets turn it on
