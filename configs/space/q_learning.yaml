algo.lr: tag(log, interval(0.02, 1))
algo.lr_decay: tag(log, interval(0.001, 1))
algo.final_epsilon: interval(0, 0.5)
algo.exploration_fraction: interval(0.1, 1)
