# Natural gradient steps on the KL-penalised objective
defaults: [trpo, _self_]
objective: penalty
