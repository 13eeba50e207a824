# DQN with all six extensions
defaults: [dqn, _self_]
double: true
dueling: true
prioritized: true
n_step: 3
categorical: true
noisy: true
