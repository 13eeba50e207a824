"""Hopper, Walker2d and HalfCheetah with no Python between steps.

The kernel is a twin of their `step` methods, driven by each environment's own model, data and parameters;
a test holds it equal to Gymnasium bit for bit. Resets remain Gymnasium's.
"""

import ctypes
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from llvmlite.binding import add_symbol
from numba import types

from rlbench_cli.envs.rollout import Rollout
from rlbench_cli.envs.task import Task
from rlbench_cli.ops.dense import Actor, act
from rlbench_cli.ops.jit import kernel

COVERED = {f"{name}-v{version}" for name in ("Hopper", "Walker2d", "HalfCheetah") for version in (4, 5)}
STEPS_WORTH_A_THREAD = 16
ANYTHING = (-math.inf, math.inf)

mj_step = types.ExternalFunction("rlb_mj_step", types.void(types.intp, types.intp))


def covers(task: Task) -> bool:
    genuine = str(task.spec.entry_point).startswith("gymnasium.envs.mujoco.") and not task.spec.kwargs
    return task.id in COVERED and genuine and not task.kwargs and not task.wrappers


@cache
def _link_mujoco() -> None:
    import mujoco

    folder = Path(mujoco.__file__).parent
    library = ctypes.CDLL(str(next(iter([*folder.glob("libmujoco.*"), *folder.glob("mujoco.dll")]))))
    add_symbol("rlb_mj_step", ctypes.cast(library.mj_step, ctypes.c_void_p).value)


def _rules(task: Task, env: Any) -> np.ndarray:
    """The numbers that `_advance` unpacks. HalfCheetah cannot fall, and has none about health."""
    bonus = getattr(env, "_healthy_reward", 0.0)
    return np.array(
        [
            env.frame_skip,
            env.dt,
            env._forward_reward_weight,
            env._ctrl_cost_weight,
            bonus,
            bonus if task.spec.version == 4 else 0.0,  # v4 pays it for the step that falls, too
            10.0 if hasattr(env, "is_healthy") else math.inf,
            *getattr(env, "_healthy_z_range", ANYTHING),
            *getattr(env, "_healthy_angle_range", ANYTHING),
            *getattr(env, "_healthy_state_range", ANYTHING),
        ]
    )


class Stepper:
    def __init__(self, task: Task, envs: list[gym.Env], threads: int) -> None:
        _link_mujoco()
        bodies: list[Any] = [env.unwrapped for env in envs]
        self.rules, self.limit = _rules(task, bodies[0]), task.time_limit
        self.physics = [
            (body.model._address, body.data._address, body.data.qpos, body.data.qvel, body.data.ctrl) for body in bodies
        ]
        self.threads = min(threads, len(envs))
        self.pool = ThreadPoolExecutor(max(self.threads - 1, 1))

    def play(
        self,
        actor: Actor,
        noise: np.ndarray,
        rollout: Rollout,
        obs: np.ndarray,
        lengths: np.ndarray,
        reset: Callable[[int], np.ndarray],
        stop_at_end: bool,
    ) -> tuple[int, bool]:
        """Each environment plays its whole column alone, so the result is the same on any number of threads.

        Returns the steps that all of them played, and whether the policy stayed finite.
        """
        outcomes = []
        waiting = iter(range(len(obs)))  # shared: whichever thread is free takes the next

        def work() -> None:
            for index in waiting:
                t, left, ok = 0, self.limit - lengths[index], True
                while ok and t < len(noise):
                    t, ok = _advance(actor, noise, rollout, obs, index, t, left, self.rules, *self.physics[index])
                    if ok and (rollout.terminated[t - 1, index] or rollout.truncated[t - 1, index]):
                        obs[index], left = reset(index), self.limit
                        if stop_at_end:
                            break
                outcomes.append((t, ok))

        threads = min(self.threads, rollout.rewards.size // STEPS_WORTH_A_THREAD)
        helpers = [self.pool.submit(work) for _ in range(threads - 1)]
        work()
        for helper in helpers:
            helper.result()
        return min(outcomes)

    def close(self) -> None:
        self.pool.shutdown()


@kernel()
def _advance(
    actor: Actor,
    noise: np.ndarray,
    rollout: Rollout,
    current: np.ndarray,
    env: int,
    start: int,
    steps_left: int,
    rules: np.ndarray,
    model: int,
    data: int,
    qpos: np.ndarray,
    qvel: np.ndarray,
    ctrl: np.ndarray,
) -> tuple[int, bool]:
    """Step one environment from row `start` until its episode or the rollout ends; returns the next row."""
    frame_skip, dt, forward_weight, control_weight, bonus, last_bonus, speed_limit = rules[:7]
    min_z, max_z, min_angle, max_angle, min_state, max_state = rules[7:]
    weights, sizes, relu, affine, choices = actor
    obs, joints = current[env : env + 1], len(qpos)
    for t in range(start, len(noise)):
        action = rollout.actions[t, env : env + 1]
        if not act(weights, sizes, relu, affine, choices, obs, noise[t, env : env + 1], action):
            return t, False
        effort = np.float32(0)  # Gymnasium sums it in the action's own precision
        for i in range(len(ctrl)):
            torque = min(max(action[0, i], np.float32(-1)), np.float32(1))
            ctrl[i] = torque
            effort += torque * torque

        x_before = qpos[0]
        for _ in range(int(frame_skip)):
            mj_step(model, data)

        healthy = min_z < qpos[1] < max_z and min_angle < qpos[2] < max_angle
        for i in range(2, joints):
            healthy &= min_state < qpos[i] < max_state
        for i in range(len(qvel)):
            healthy &= min_state < qvel[i] < max_state
        for i in range(obs.shape[1]):
            rollout.obs[t, env, i] = obs[0, i]
            obs[0, i] = qpos[i + 1] if i < joints - 1 else min(max(qvel[i - joints + 1], -speed_limit), speed_limit)
            rollout.next_obs[t, env, i] = obs[0, i]
        gain = forward_weight * ((qpos[0] - x_before) / dt) + (bonus if healthy else last_bonus)
        rollout.rewards[t, env] = gain - np.float32(control_weight) * effort
        rollout.terminated[t, env] = not healthy
        rollout.truncated[t, env] = t - start + 1 >= steps_left
        if not healthy or rollout.truncated[t, env]:
            return t + 1, True
    return len(noise), True
