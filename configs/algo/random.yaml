# Uniformly random actions, the floor for a table
agent: rlbench_cli.agents.random:Random
preset: random
