# Short runs of every family of algorithms: the baseline of `make regress`
all: seeds=20 eval.every=0 eval.episodes=10
grids:
  - algo=q_learning,explicit_pg env=rlb/RecyclingRobot-v0 steps=20_000
  - algo=reinforce_baseline,trpo env=CartPole-v1 steps=100_000
  - algo=actor_critic,a2c env=CartPole-v1 steps=100_000 compile=true
  - algo=ppo env=CartPole-v1 steps=30_000
  - algo=ppo env=InvertedPendulum-v4 steps=30_000 algo.num_envs=4 eval.episodes=3 label=ppo
  - algo=dqn env=rlb/RecyclingRobot-v0 steps=15_000 compile=true label=dqn algo.gamma=0.9 algo.hidden=[64,64]
  - >-
    algo=rainbow env=CartPole-v1 steps=30_000 compile=true label=rainbow algo.atoms=21 algo.hidden=[64,64]
    algo.learning_starts=1000 algo.train_every=4 algo.minibatch_size=64 algo.lr=1e-3 algo.target_every=200
  - algo=sac,td3 env=Pendulum-v1 steps=6000 compile=true
  - algo=ppo env=MountainCar-v0 steps=80_000 algo.pink_fraction=0.8 label=ppo
  - algo=a2c env=FrozenLake-v1 steps=150_000 eval.episodes=200
  - algo=pqn env=CartPole-v1 steps=60_000
  - algo=td7 env=Pendulum-v1 steps=8000 compile=true algo.hidden=[32,32] algo.minibatch_size=64 algo.lr=3e-3 label=td7
