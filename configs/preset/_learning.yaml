# What the sampled policy gradients share.
defaults: [_sampling, _self_]
classic_control:
  steps: 500_000
finite:
  steps: 500_000
  algo: {normalize_obs: false}  # one-hot already
  tasks:
    RockPaperScissors:
      steps: 200_000
      algo: {gamma: 0.9, hidden: [], initial_probs: [0.9, 0.05, 0.05]}
      eval: {deterministic: false, episodes: 200}
atari:
  steps: 10_000_000
  algo: {normalize_rewards: false}  # they are clipped to ±1
  eval: {deterministic: false}
