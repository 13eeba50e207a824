# DQN with double Q-learning
defaults: [dqn, _self_]
double: true
