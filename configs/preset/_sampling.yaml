# What the policy gradients share. Where the best policy is stochastic, evaluation samples from it.
finite:
  tasks:
    RecyclingRobot: {steps: 50_000, algo: {gamma: 0.9}}
    ShortCorridor:
      steps: 100_000
      algo: {gamma: 1.0, hidden: [], initial_probs: [0.95, 0.05]}
      eval: {deterministic: false, episodes: 1000}
    CliffWalking:
      eval: {max_steps: 1000}
