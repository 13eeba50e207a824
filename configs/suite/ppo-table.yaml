# PPO on the six tasks of the usual comparison; the Atari runs want a GPU
grids:
  - algo=ppo env=Hopper-v4,Walker2d-v4,HalfCheetah-v4 seeds=10
  - algo=ppo env=BreakoutNoFrameskip-v4,PongNoFrameskip-v4,BeamRiderNoFrameskip-v4 seeds=3
