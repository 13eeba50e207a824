# Asynchronous advantage actor-critic (the one algorithm whose runs do not repeat bit for bit)
defaults: [a2c, _self_]
agent: rlbench_cli.agents.a3c:A3C
workers: null  # processes, each with num_envs environments. null: `threads`, and at least 2
