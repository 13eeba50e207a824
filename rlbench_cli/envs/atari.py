"""Atari games through `ale_py`'s native vector environment, with the preprocessing of Mnih et al. (2015).

Four frames to a step with the last two max-pooled, 84×84 grey, four of those stacked, and up to 30 no-ops
at the start. `NoFrameskip-v4` ids have no sticky actions, and `ALE/…-v5` ids have.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlbench_cli.errors import UsageError, suggest

FRAMES_A_STEP, STACK = 4, 4
MAX_STEPS = 108_000 // FRAMES_A_STEP
SCREEN = {"grayscale": False, "img_height": 210, "img_width": 160, "stack_num": 1}
KEYWORDS = {"repeat_action_probability": (int, float), "full_action_space": bool, "noop_max": int}


def emulators(spec: EnvSpec, keywords: dict[str, Any], max_steps: int, count: int, threads: int, **picture: Any) -> Any:
    """Whole games with their own scores: the defaults would clip rewards and press fire."""
    from ale_py import AtariVectorEnv

    if spec.kwargs["frameskip"] not in (1, FRAMES_A_STEP):
        raise UsageError(f"{spec.id} skips frames at random. Use {spec.name}NoFrameskip-v4 or ALE/{spec.name}-v5.")
    for name, value in keywords.items():
        if name not in KEYWORDS:
            raise UsageError(f"Atari games do not take env_kwargs.{name}. {suggest(name, KEYWORDS)}")
        if not isinstance(value, KEYWORDS[name]) or not 0 <= value <= (1000 if name == "noop_max" else 1):  # type: ignore[arg-type]
            raise UsageError(f"env_kwargs.{name}={value!r} is out of range.")
    protocol = {name: spec.kwargs[name] for name in KEYWORDS if name in spec.kwargs} | keywords
    return AtariVectorEnv(
        spec.kwargs["game"],
        count,
        num_threads=min(threads, count),
        max_num_frames_per_episode=max_steps * FRAMES_A_STEP,
        autoreset_mode=gym.vector.AutoresetMode.SAME_STEP,
        reward_clipping=False,
        use_fire_reset=False,
        **protocol,
        **picture,
    )


class AtariGame(gym.Env):
    """One emulator as a plain environment, so that evaluation sees exactly what training did.

    That one shows only small grey frames, so to be watched it has a twin that plays along in colour.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 60 // FRAMES_A_STEP}  # noqa: RUF012

    def __init__(self, spec: EnvSpec, keywords: dict[str, Any], max_steps: int, render_mode: str | None) -> None:
        self.emulator, self.render_mode = emulators(spec, keywords, max_steps, 1, 1), render_mode
        self.twin = emulators(spec, keywords, max_steps, 1, 1, **SCREEN) if render_mode else None
        self.observation_space = self.emulator.single_observation_space
        self.action_space = self.emulator.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        if self.twin:
            self.screen = self.twin.reset(seed=seed)[0]
        return self.emulator.reset(seed=seed)[0][0], {}

    def render(self) -> Any:
        return self.screen[0, 0].repeat(2, 0).repeat(2, 1)

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        if self.twin:
            screen, *_, info = self.twin.step(np.array([action]))
            self.screen = info.get("final_obs", screen)
        obs, rewards, terminated, truncated, info = self.emulator.step(np.array([action]))
        seen = info["final_obs"] if terminated[0] or truncated[0] else obs
        return seen[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), {}
