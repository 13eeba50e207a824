# PPO on three Atari games at the usual budget, which wants a GPU. We have not run it
grids:
  - algo=ppo env=BreakoutNoFrameskip-v4,PongNoFrameskip-v4,BeamRiderNoFrameskip-v4 seeds=3
