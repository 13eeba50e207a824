# What every policy gradient shares. Where the best policy is stochastic, evaluation samples from it.
finite:
  tasks:
    RecyclingRobot: {steps: 50_000, algo: {gamma: 0.9}}
    CliffWalking: {eval: {max_steps: 1000}}
    ShortCorridor:
      steps: 50_000
      algo: {gamma: 1.0, hidden: [], initial_probs: [0.95, 0.05]}
      eval: {deterministic: false, episodes: 1000}
