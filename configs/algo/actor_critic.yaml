# One-step actor-critic, updated online
defaults: [_network, _self_]
agent: actor_critic
preset: actor_critic
num_envs: 16  # each update averages one step of each; 1 is the textbook's form
value_lr: 1e-3
discount_steps: true  # I ← γI
pink_fraction: 0.3
stagger: false  # spread out copies whose episodes all have one length. Presets turn it on
