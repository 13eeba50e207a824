# What a MuJoCo task with no preset of its own gets. The first three were tuned on, and the others were not
grids:
  - algo=ppo env=Walker2d-v4 seeds=10
  - algo=ppo algo.preset=ppo_family env=Hopper-v4,HalfCheetah-v4 seeds=3
  - algo=ppo algo.preset=ppo_family env=Ant-v4 seeds=1
  - algo=ppo env=Swimmer-v4,Humanoid-v4 seeds=1
