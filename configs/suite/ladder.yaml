# From Q-learning to PPO, on tasks that take seconds
all: seeds=5 algo=dqn,reinforce,reinforce_baseline,actor_critic,q_actor_critic,a2c,trpo,ppo
grids:
  - algo=q_learning,explicit_pg env=rlb/RecyclingRobot-v0,FrozenLake-v1
  - env=rlb/RecyclingRobot-v0 steps=50_000
  - env=FrozenLake-v1 steps=100_000
  - env=CartPole-v1
