# Proximal policy optimisation with the adaptive KL penalty
defaults: [ppo, _self_]
objective: penalty
