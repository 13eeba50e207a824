# REINFORCE with a learned state-value baseline
defaults: [reinforce, _self_]
baseline: true
