# Rainbow, Rainbow without each of its six parts, and DQN without any, before they have all solved the task
all: algo=rainbow env=MountainCar-v0 steps=60_000 seeds=5 compile=true
grids:
  - label='all six'
  - label='no double' algo.double=false
  - label='no dueling' algo.dueling=false
  - label='no priorities' algo.prioritized=false
  - label='no n-step' algo.n_step=1
  - label='no distribution' algo.categorical=false
  - label='no noisy nets' algo.noisy=false
  - label='none (dqn)' algo=dqn
