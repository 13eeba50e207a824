# The policy gradients on the three usual MuJoCo tasks
all: env=Hopper-v4,Walker2d-v4,HalfCheetah-v4
grids:
  - algo=reinforce,a2c,trpo seeds=5
  - algo=ppo_penalty seeds=3
  - algo=ppo seeds=10
