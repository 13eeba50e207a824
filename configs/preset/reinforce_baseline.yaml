defaults: [reinforce, _self_]
