# REINFORCE with a learned state-value baseline
defaults: [reinforce, _self_]
preset: reinforce_baseline
baseline: true
