finite:
  tasks:
    RecyclingRobot: {steps: 200_000, algo: {gamma: 0.9}}
    FrozenLake: {steps: 5_000_000}
    FrozenLake8x8: {steps: 5_000_000}
    Taxi: {steps: 2_000_000}
    CliffWalking: {steps: 500_000, eval: {max_steps: 1000}}
    RockPaperScissors: {steps: 100_000}
    ShortCorridor: {steps: 100_000}
    Blackjack: {algo: {gamma: 1.0, lr: 0.1, lr_decay: 0.02}, eval: {episodes: 10_000}}
