# PPO's preset, and the same without each thing that the paper does not do
all: algo=ppo env=HalfCheetah-v4 seeds=3
grids:
  - seeds=10
  - algo.bound_weight=null
  - algo.final_log_std=null
  - algo.recompute_advantages=false
  - algo.normalize_advantages=false
  - algo.normalize_obs=false algo.normalize_rewards=false
  - algo.lr_schedule=constant
  - algo.hidden=[64,64] algo.activation=tanh
