# What TD3 and TD7 share.
defaults: [_continuous, _self_]
policy_delay: 2  # critic updates for each of the policy
action_noise: 0.1  # this and the next two are where ±1 are the bounds
target_noise: 0.2
target_noise_clip: 0.5
bound_weight: 0.1  # of a penalty on actions deep in the flat part of tanh, where a policy would stick
