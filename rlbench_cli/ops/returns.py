"""Discounted returns. Arrays are [steps, envs]."""

import numpy as np

from rlbench_cli.ops.jit import kernel


@kernel()
def lambda_returns(
    rewards: np.ndarray,
    next_values: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    gamma: float,
    lam: float,
) -> np.ndarray:
    """G_t = r_t + γ((1 - λ) V(s_t+1) + λ G_t+1)  (Sutton and Barto, 2018, eq. 12.18).

    λ=0 is the one-step target, λ=1 the n-step or Monte Carlo return, and G - V is GAE. Nothing follows a
    termination; a truncation, like the rollout's last step, is followed by V of its own next observation.
    """
    steps, envs = rewards.shape
    returns = np.empty((steps, envs), np.float32)
    for env in range(envs):
        following = 0.0
        for t in range(steps - 1, -1, -1):
            if terminated[t, env]:
                following = 0.0
            elif truncated[t, env] or t == steps - 1:
                following = next_values[t, env]
            else:
                following = (1 - lam) * next_values[t, env] + lam * following
            following = rewards[t, env] + gamma * following
            returns[t, env] = following
    return returns


@kernel()
def running_returns(rewards: np.ndarray, ended: np.ndarray, gamma: float, carried: np.ndarray) -> np.ndarray:
    """R_t = γ R_t-1 + r_t within each episode. `carried` holds R between calls."""
    returns = np.empty(rewards.shape)
    for t in range(rewards.shape[0]):
        for env in range(rewards.shape[1]):
            returns[t, env] = gamma * carried[env] + rewards[t, env]
            carried[env] = 0.0 if ended[t, env] else returns[t, env]
    return returns


def explained_variance(values: np.ndarray, returns: np.ndarray) -> float:
    """1 for a perfect critic, 0 for one no better than a constant."""
    spread = float(returns.var(dtype=np.float64))
    return 1 - float((returns - values).var(dtype=np.float64)) / spread if spread > 0 else float("nan")
