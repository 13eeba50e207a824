"""The twin of Hopper, Walker2d and HalfCheetah, for `stepper`: `mj_step` called straight from the kernel."""

import ctypes
import math
from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types

from rlbench_cli.envs.mujoco_library import library
from rlbench_cli.envs.rollout import Rollout, begin_step, end_step
from rlbench_cli.ops.dense import Actor
from rlbench_cli.ops.jit import kernel

COVERED = {f"{name}-v{version}" for name in ("Hopper", "Walker2d", "HalfCheetah") for version in (4, 5)}
STEPS_WORTH_A_THREAD = 16
ANYTHING = (-math.inf, math.inf)

mj_step = types.ExternalFunction("rlb_mj_step", types.void(types.intp, types.intp))


def prepare(env: Any) -> np.ndarray:
    """The numbers that `advance` unpacks. HalfCheetah cannot fall, and has none about health."""
    add_symbol("rlb_mj_step", ctypes.cast(library().mj_step, ctypes.c_void_p).value)
    bonus = getattr(env, "_healthy_reward", 0.0)
    return np.array(
        [
            env.frame_skip,
            env.dt,
            env._forward_reward_weight,
            env._ctrl_cost_weight,
            bonus,
            bonus if env.spec.version == 4 else 0.0,  # v4 pays it for the step that falls, too
            10.0 if hasattr(env, "is_healthy") else math.inf,
            *getattr(env, "_healthy_z_range", ANYTHING),
            *getattr(env, "_healthy_angle_range", ANYTHING),
            *getattr(env, "_healthy_state_range", ANYTHING),
        ]
    )


def state(env: Any) -> tuple[Any, ...]:
    data = env.data
    return env.model._address, data._address, data.qpos, data.qvel, data.ctrl


@kernel()
def advance(
    actor: Actor,
    noise: np.ndarray,
    rollout: Rollout,
    obs: np.ndarray,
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
    joints = len(qpos)
    for t in range(start, len(noise)):
        if not begin_step(actor, noise, rollout, obs, t, env):
            return t, False
        effort = np.float32(0)  # Gymnasium sums it in the action's own precision
        for i in range(len(ctrl)):
            torque = min(max(rollout.actions[t, env, i], np.float32(-1)), np.float32(1))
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
            obs[env, i] = qpos[i + 1] if i < joints - 1 else min(max(qvel[i - joints + 1], -speed_limit), speed_limit)
        gain = forward_weight * ((qpos[0] - x_before) / dt) + (bonus if healthy else last_bonus)
        reward = gain - np.float32(control_weight) * effort
        if end_step(rollout, obs, t, env, reward, not healthy, t - start + 1 >= steps_left):
            return t + 1, True
    return len(noise), True
