# What a MuJoCo task with no preset of its own gets. It was tuned on the first three, and not on the others
grids:
  - algo=ppo env=Walker2d-v4 seeds=10
  - algo=ppo algo.preset=ppo_family env=Hopper-v4,HalfCheetah-v4 seeds=3
  - algo=ppo algo.preset=ppo_family env=Ant-v4,Swimmer-v4,Humanoid-v4 seeds=1
