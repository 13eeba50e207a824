# Twin delayed deep deterministic policy gradient
defaults: [_smoothing, _self_]
agent: td3
preset: td3
tau: 0.005  # the share of the way that a target network moves, at each update of the policy
