# DQN with dueling heads
defaults: [dqn, _self_]
dueling: true
