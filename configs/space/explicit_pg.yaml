algo.lr: tag(log, interval(1e-3, 1))
algo.entropy_weight: 0, 0.001, 0.01, 0.05
