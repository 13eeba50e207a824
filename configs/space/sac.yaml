algo.lr: tag(log, interval(1e-4, 3e-3))
algo.gamma: 0.9, 0.95, 0.98, 0.99, 0.995
algo.tau: tag(log, interval(0.002, 0.05))
algo.initial_temperature: tag(log, interval(0.02, 1))
