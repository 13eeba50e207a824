# What each key means. `rlb config` and shell completion show these, and `python docs/make_tables.py` writes them
# into docs/keys.md, under these headings.
The task:
  env: The environment, as a Gymnasium id, the name of a file in env/, or module:Id for your own.
  env_kwargs: Keyword arguments for the environment. Set one with env_kwargs.NAME=VALUE.
  wrappers: "Wrappers to apply, in order. Each is a name in gymnasium.wrappers or module:Class, alone or as {name: {keyword: value}}."
  max_episode_steps: The step at which an episode is cut off. With null, the environment's own limit holds.
  action_masks: Whether only legal actions are taken. By default it is on if your own environment says which they are.

The run:
  steps: How many steps to train for, counted over all copies of the environment.
  seed: The number from which all of the run's randomness comes.
  init_from: A finished run, or one saved policy, whose weights and normalisers to start from. Schedules start afresh.
  continued_at: The budgets at which the run finished and was then continued. rlb train --continue sets it.
  split_images: Whether images inside a Tuple or Dict observation go to CNNs. The presets for images turn it on.
  subtract_background: Whether a CNN sees only how an image differs from the median image under random play.
  copies: With 1, only one instance of the environment ever exists, and evaluation borrows it.
  device: Where to train. It takes auto, cpu, cuda, cuda:N or a file in device/. auto takes a usable GPU, for images only.
  precision: The arithmetic of a CNN's updates, float32 or bfloat16. auto takes bfloat16 where the hardware has it.
  threads: How many cores the run may use. With null, it is every core that the process is allowed.
  compile: Whether to compile the update. auto chooses by the length of the run, and onnx never uses a C++ compiler.
  out: The folder that runs are stored in.
  label: The run's name in tables. With null, it is the algorithm and whatever differs from its preset.
  logger: With tensorboard or wandb, the curves are also streamed to TensorBoard or to Weights & Biases.
  eval.episodes: How many episodes score the final policy.
  eval.every: Steps between brief evaluations along the way. With null it is a tenth of the budget, and 0 turns them off.
  eval.max_steps: The step at which an evaluation episode is cut off. With null, it is the time limit, or else 10,000.
  eval.deterministic: Whether evaluation takes the policy's best action, rather than sampling one.
  checkpoint.every: Steps between saves. With null, it saves at each tenth of the budget, but from 2 to 60 seconds apart.
  checkpoint.keep: How many earlier policies to keep, in the run's policies/ folder.

Most algorithms:
  algo.name: The algorithm, which algo=NAME chooses.
  algo.agent: The code that trains it. That is a built-in algorithm's name, or module:Class for your own.
  algo.preset: The file in preset/ that tunes it for each environment. With null, nothing is tuned.
  algo.lr: The learning rate, which is the size of each update. In TRPO it is the critic's.
  algo.lr_schedule: With linear, the learning rate falls to zero at the end of the budget. With constant, it stays.
  algo.gamma: The discount for each step of delay. The agent looks about 1 / (1 - gamma) steps ahead.
  algo.num_envs: How many copies of the environment are played side by side.
  algo.minibatch_size: How many steps of experience each update learns from.
  algo.max_grad_norm: A gradient that is longer than this is scaled down to it. With null, none is.
  algo.adam_eps: The small number that the Adam optimiser adds to its denominator.
  algo.normalize_obs: Whether observations are scaled by their running mean and standard deviation.
  algo.normalize_rewards: Whether rewards are scaled for learning, so that their unit does not matter. Scores stay unscaled.

Networks:
  algo.hidden: The widths of the dense hidden layers. The policy and the critic each have their own.
  algo.activation: The function after each hidden layer, tanh or relu.
  algo.layer_norm: Whether each hidden layer is followed by layer normalisation.
  algo.network: An encoder in front of the dense layers, impala or your own as module:Class. With null, images get a CNN.
  algo.network_kwargs: Keyword arguments for your own encoder.
  algo.memory: With gru or lstm, the policy and the critic remember earlier steps of the episode.
  algo.memory_size: How many numbers that memory holds.
  algo.memory_steps: How many steps back gradients go through that memory.

Policy gradients:
  algo.rollout_steps: How many steps each copy plays between updates. REINFORCE plays whole episodes until it has this many.
  algo.epochs: How many times each rollout is learnt from. In TRPO, only the critic does so.
  algo.gae_lambda: How far an action's advantage rests on the real rewards after it (1, noisy) or on the critic's estimate (0, biased).
  algo.entropy_weight: The bonus for keeping the policy random. Raise it to explore for longer.
  algo.value_weight: The weight of the critic's loss beside the policy's.
  algo.value_lr: The critic's own learning rate. With null, it is algo.lr.
  algo.normalize_advantages: Whether each batch's advantages are scaled to a mean of 0 and a standard deviation of 1.
  algo.initial_log_std: The logarithm of the noise in continuous actions at the start, where their bounds are at ±1.
  algo.initial_probs: The probability of each discrete action at the start. With null, they are equal.
  algo.discount_steps: Whether step t of an episode counts for gamma to the power t, as in the textbook.
  algo.baseline: Whether REINFORCE subtracts a learnt state value from each return, which lowers its noise.
  algo.value_updates: How many updates that baseline gets on each batch.
  algo.baseline_samples: How many other actions the Q actor-critic samples, to subtract their mean value. 0 subtracts nothing.
  algo.pink_fraction: The share of the budget over which a policy gradient's exploration goes from persisting in time to independent at each step.
  algo.stagger: If all episodes have the same length, the copies of the environment are restarted once, at different times, so that a rollout shows every stage.
  algo.table_scale: With no hidden layers on a Discrete state, its one-hot is multiplied by this, so each state's own weights learn that much faster.
  algo.q_per_action: With discrete actions, whether the critic has an output for each action, instead of reading the action as an input.
  algo.workers: How many processes A3C trains in, each with num_envs copies. With null, it is threads, and at least 2.

PPO and TRPO:
  algo.objective: How the policy is kept near the one that played. PPO takes clip or penalty, and TRPO constraint or penalty.
  algo.clip: PPO stops pushing an action once its probability has changed by this share.
  algo.kl_target: With objective=penalty, the change of policy (as KL divergence) that PPO aims at for each rollout.
  algo.initial_kl_weight: With objective=penalty, the weight of that penalty at the start. It then adapts.
  algo.recompute_advantages: Whether advantages are estimated again before each epoch, with the improved critic.
  algo.final_log_std: With null, the noise in continuous actions is learnt. Otherwise its logarithm falls to this, slowly at first.
  algo.bound_weight: The weight of a penalty on mean actions beyond their bounds, or in TD3 and TD7 very near them. With null, there is none.
  algo.max_kl: The largest change of policy (as KL divergence) that one TRPO step may make.
  algo.kl_weight: With objective=penalty, the weight of TRPO's penalty on that change.
  algo.anneal_policy: Whether lr_schedule also shrinks TRPO's policy steps.
  algo.cg_iterations: How many conjugate-gradient iterations find the direction of a step.
  algo.cg_damping: What is added to the Fisher matrix's diagonal, to keep that search stable.
  algo.fisher_stride: The Fisher matrix is estimated from one sample in this many.
  algo.backtracks: How many sizes of a step are tried before it is given up.
  algo.backtrack_factor: Each size that is tried is this share of the one before.

Algorithms with a replay:
  algo.buffer_size: How many of the latest steps the replay keeps.
  algo.learning_starts: How many steps are played before the first update.
  algo.train_every: Steps between rounds of updates, counted over all copies of the environment.
  algo.updates_per_train: How many updates each round makes.
  algo.n_step: How many real rewards a target adds up before it uses the network's own estimate.
  algo.hindsight: The share of each minibatch whose goal is replaced by one that was really reached.

Q-learning and DQN:
  algo.epsilon: The chance of a random action at the start.
  algo.final_epsilon: The chance of a random action once it has finished falling.
  algo.exploration_fraction: The share of the budget over which that chance falls, in a straight line.
  algo.eval_epsilon: The chance of a random action in evaluation, unless eval.deterministic is on.
  algo.initial_q: The value that every entry of Q-learning's table starts at. A high one encourages exploring.
  algo.lr_decay: Q-learning's learning rate falls geometrically, to this share of itself at the end.
  algo.target_every: Steps between copies of the network to the target network, which gives the values to learn towards.
  algo.huber_delta: An error beyond this counts in proportion, not squared. With null, every error is squared.
  algo.double: Whether one network chooses the next action and the other values it, which curbs overestimates.
  algo.dueling: Whether the network estimates a state's value and each action's advantage separately.
  algo.dueling_hidden: The width of a last hidden layer for each of those two. With null, they share every layer.
  algo.prioritized: Whether steps with larger errors are replayed more often.
  algo.priority_alpha: How strongly the errors decide that, from 0 (not at all) to 1 (in proportion).
  algo.priority_beta: How much of the resulting bias is corrected at the start. It rises to 1 by the end.
  algo.categorical: Whether the network learns a distribution of returns, and not only their mean.
  algo.atoms: How many evenly spaced returns that distribution has.
  algo.v_min: The lowest of those returns. With null, they stretch to cover the discounted returns seen so far.
  algo.v_max: The highest of those returns. It is set together with v_min.
  algo.noisy: Whether learnt noise in the weights explores, in place of random actions.
  algo.noisy_sigma: The size of that noise at the start.

SAC and TD3:
  algo.tau: The share of the way that a target network moves towards its network at each of its updates.
  algo.initial_temperature: The weight of SAC's bonus for randomness at the start. It is then learnt.
  algo.target_entropy: The randomness that SAC steers its policy to, for each dimension of the action.
  algo.pink_noise: Whether exploration noise persists from step to step, which finds rewards that need a sustained push.
  algo.copy_every: How many updates TD7 makes between copies to its target networks and its fixed embeddings.
  algo.policy_delay: How many updates the critics get for each one of the policy.
  algo.action_noise: The standard deviation of the noise added to actions in training, where their bounds are at ±1.
  algo.target_noise: The standard deviation of the noise added to the next action in a critic's target.
  algo.target_noise_clip: The most that this noise may be.

Scripted policies:
  algo.policy: Your function from one raw observation to an action, as module:function.
