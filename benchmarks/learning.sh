#!/usr/bin/env bash
# Trains every run behind docs/results.md, in about fifteen hours on two cores, and keeps their records.
set -euo pipefail

for suite in ppo-table mujoco ppo-family ppo-departures ladder rainbow-ablation; do
    rlb sweep suite=$suite
done
rlb sweep algo=random,a3c,trpo_penalty,ppo_penalty env=CartPole-v1 seeds=5
rlb sweep algo=double_dqn env=CartPole-v1 'seed=range(5,10)'
rlb sweep algo=dueling_dqn,per_dqn,c51,noisy_dqn,rainbow env=CartPole-v1 'seed=range(5,8)'
rlb sweep algo=noisy_dqn algo.preset=noisy_dqn env=CartPole-v1 seeds=5
rlb sweep algo=dqn,rainbow env=Acrobot-v1,MountainCar-v0,LunarLander-v3 seeds=5
rlb sweep algo=pqn env=CartPole-v1,LunarLander-v3 seeds=3
rlb sweep algo=reinforce_baseline env=BipedalWalker-v3 seeds=3
rlb sweep algo=ppo env=Pendulum-v1,BipedalWalker-v3 seeds=5
rlb sweep algo=sac,td3 env=Pendulum-v1 seeds=5
rlb sweep algo=td7 env=Pendulum-v1 seed=5,6,7
rlb sweep algo=sac env=MountainCarContinuous-v0 seeds=3
rlb sweep algo=td7 env=HalfCheetah-v4,Walker2d-v4 'algo.hidden=[128,128]' seeds=2 eval.episodes=10 threads=1
rlb sweep algo=sac env=HalfCheetah-v4 seeds=3

rlb train algo=pqn env=PongNoFrameskip-v4 steps=1e6 threads=1 eval.every=0
rlb train algo=rainbow algo.preset=rainbow algo.dueling_hidden=null env=PongNoFrameskip-v4 steps=6e5 threads=1 eval.every=0

rlb train algo=ppo env=HopperBulletEnv-v0 steps=3e5
PYTHONPATH=.venv/robotics rlb train algo=ppo env=FetchReachDense-v4 steps=4e4

matrix=results/runs/.matrix
rlb sweep out=$matrix suite=matrix
rlb sweep out=$matrix suite=matrix-held-out
python benchmarks/keep_records.py $matrix results/matrix

timed=results/runs/.timed
rlb sweep out=$timed algo=dqn,pqn env=CartPole-v1,LunarLander-v3 seeds=3 workers=1 threads=1
python benchmarks/keep_records.py $timed results/timed

features=results/runs/.features  # kept apart, since these tasks share their ids with others
rlb sweep out=$features algo=ppo env=CartPole-no-velocity,Pendulum-no-velocity algo.memory=gru,null steps=100_000 'seed=range(5,10)' compile=true
rlb sweep out=$features algo=dqn env=rlb/BitFlip-v0 algo.hindsight=0.8,0 seeds=5
PYTHONPATH=.venv/robotics rlb sweep out=$features algo=sac env=FetchReach-v4 seeds=5
python benchmarks/keep_records.py $features results/features

rlb sweep algo=q_learning env=FrozenLake8x8-v1,Taxi-v4,CliffWalking-v1 seeds=5
rlb sweep algo=q_learning,reinforce,reinforce_baseline env=rlb/ShortCorridor-v0,rlb/RockPaperScissors-v0 seeds=5

for env in Hopper-v4 Walker2d-v4 HalfCheetah-v4; do
    for seed in 0 1 2; do
        python benchmarks/sb3_zoo.py $env $seed
    done
done

python benchmarks/exact_scores.py results/runs
python benchmarks/keep_records.py results/runs
