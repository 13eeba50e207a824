# Actor-critic with a learned Q(s,a) as the critic
defaults: [_network, _self_]
agent: q_actor_critic
preset: q_actor_critic
activation: relu  # tanh layers start as odd functions, and are slow to learn how state and action interact
num_envs: 8
rollout_steps: 8
gae_lambda: 0.8  # of the critic's Sarsa(λ)
value_lr: 2e-3
baseline_samples: 2  # other actions whose mean Q is subtracted; 0 for none
q_per_action: false  # for discrete actions: the critic has an output for each, and does not read the action
pink_fraction: 0.3
stagger: false  # spread out copies whose episodes all have one length. Presets turn it on
