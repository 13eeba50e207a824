# Deep Q-learning with experience replay and a target network
agent: rlbench_cli.agents.dqn:DQN
preset: dqn
lr: 1e-3
lr_schedule: linear
gamma: 0.99
hidden: [128, 128]
max_grad_norm: 10.0
adam_eps: 1e-6
huber_delta: null  # null: the squared error, which lets rare terminations pull their weight
normalize_obs: true
num_envs: 1
buffer_size: 100_000
learning_starts: 1000  # this and the other periods are in agent steps
train_every: 4
updates_per_train: 1
minibatch_size: 64
target_every: 400
epsilon: 1.0
final_epsilon: 0.02
exploration_fraction: 0.2  # the share of the budget over which ε falls, linearly
eval_epsilon: 0.001  # unless eval.deterministic

double: false
dueling: false
prioritized: false
priority_alpha: 0.5
priority_beta: 0.4  # rises linearly to 1
n_step: 1
categorical: false
atoms: 51
v_min: -100.0  # the atoms must span the discounted returns
v_max: 100.0
noisy: false  # replaces ε once learning starts
noisy_sigma: 0.5
