#!/usr/bin/env bash
# Trains every run behind docs/results.md, in about three hours on two cores, and keeps their records.
set -euo pipefail

rlb sweep algo=reinforce,a2c,trpo,ppo env=Hopper-v4,Walker2d-v4,HalfCheetah-v4 seeds=5 --metric train
rlb sweep algo=reinforce_baseline env=BipedalWalker-v3 seeds=3
rlb sweep algo=random,reinforce,reinforce_baseline,actor_critic,q_actor_critic,a2c,a3c env=CartPole-v1 seeds=5
rlb sweep algo=trpo,trpo_penalty,ppo,ppo_penalty env=CartPole-v1 seeds=5
rlb sweep algo=dqn,double_dqn,dueling_dqn,per_dqn,c51,noisy_dqn,rainbow env=CartPole-v1 seeds=5
rlb sweep algo=dqn,rainbow env=Acrobot-v1,MountainCar-v0,LunarLander-v3 seeds=5
rlb sweep algo=ppo env=Acrobot-v1,Pendulum-v1,LunarLander-v3 seeds=5
rlb sweep algo=ppo env=BipedalWalker-v3 seeds=4
rlb sweep algo=ppo env=Ant-v4 seeds=3
rlb sweep algo=sac,td3 env=Pendulum-v1 seeds=5
rlb sweep algo=sac env=HalfCheetah-v4 seeds=3

pong=(env=PongNoFrameskip-v4 threads=1 eval.every=0)
rlb train algo=ppo "${pong[@]}" steps=6e5
first=$(rlb train algo=rainbow "${pong[@]}" steps=3e5 | sed -n 's/^folder *//p')
rlb train algo=rainbow "${pong[@]}" steps=2.5e5 init_from="$first" algo.epsilon=0.05 'label=rainbow, continued'

rlb train algo=ppo env=dm_control/cartpole-swingup-v0 steps=2e5
rlb train algo=ppo env=HopperBulletEnv-v0 steps=3e5
PYTHONPATH=.venv/robotics rlb train algo=ppo env=FetchReachDense-v4 steps=4e4

rlb sweep algo=q_learning env=rlb/RecyclingRobot-v0,FrozenLake-v1,FrozenLake8x8-v1,Taxi-v4,CliffWalking-v1 seeds=5
rlb sweep algo=q_learning,reinforce,reinforce_baseline env=rlb/ShortCorridor-v0,rlb/RockPaperScissors-v0 seeds=5

python benchmarks/exact_scores.py results/runs
python benchmarks/keep_records.py results/runs
