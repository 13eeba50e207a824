# TD3 with learnt embeddings of states and actions, and prioritised replay
defaults: [_smoothing, _self_]
agent: td7
preset: td7
lr: 3e-4
copy_every: 250  # updates between copies to the targets and the fixed embeddings
priority_alpha: 1.0  # with less, rare large rewards count for less than their share
