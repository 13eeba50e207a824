#!/usr/bin/env bash
# Trains every run behind docs/results.md, in about an hour on two cores, and keeps their records.
set -euo pipefail

rlb sweep algo=reinforce,a2c,trpo,ppo env=Hopper-v4,Walker2d-v4,HalfCheetah-v4 seeds=5 --metric train
rlb sweep algo=reinforce_baseline env=BipedalWalker-v3 seeds=3
rlb sweep algo=random,reinforce,reinforce_baseline,actor_critic,q_actor_critic,a2c,a3c env=CartPole-v1 seeds=5
rlb sweep algo=trpo,trpo_penalty,ppo,ppo_penalty env=CartPole-v1 seeds=5
rlb sweep algo=dqn,double_dqn,dueling_dqn,per_dqn,c51,noisy_dqn,rainbow env=CartPole-v1 seeds=5
rlb sweep algo=q_learning env=rlb/RecyclingRobot-v0,FrozenLake-v1,FrozenLake8x8-v1,Taxi-v4,CliffWalking-v1 seeds=5
rlb sweep algo=q_learning,reinforce,reinforce_baseline env=rlb/ShortCorridor-v0,rlb/RockPaperScissors-v0 seeds=5

python benchmarks/exact_scores.py results/runs
python benchmarks/keep_records.py results/runs
