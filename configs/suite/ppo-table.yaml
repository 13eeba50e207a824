# The README's table. Humanoid's preset is newer than its seed 0, so it takes fresh seeds
grids:
  - algo=ppo env=Hopper-v4,Walker2d-v4,HalfCheetah-v4 seeds=10
  - algo=ppo env=Ant-v4,Swimmer-v4 seeds=5
  - algo=ppo env=Humanoid-v4 'seed=range(5,10)'
  - algo=ppo env=BreakoutNoFrameskip-v4,PongNoFrameskip-v4,BeamRiderNoFrameskip-v4 steps=3e6 eval.every=0
