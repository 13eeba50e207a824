# What every sampled policy gradient has.
defaults: [_policy, _self_]
initial_log_std: -0.5  # of continuous actions, whose bounds are at ±1
normalize_obs: true
normalize_rewards: true  # by the running standard deviation of the discounted return
