"""From the id that a user typed to Gymnasium's spec, or to the id that they should have typed."""

import importlib
import importlib.util
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rlbench_cli import opened_files
from rlbench_cli.envs import extras
from rlbench_cli.errors import UsageError, missing, require, suggest

# Names in course notes whose environments live in other packages: the id that works, and what it needs.
ELSEWHERE = {
    "FetchPush": ("FetchPush-v4", "the robotics extra"),
    "FetchReach": ("FetchReach-v4", "the robotics extra"),
    "FishSwim": ("dm_control/fish-swim-v0", "the dm_control extra"),
    "ReachTarget": ("rlbench:rlbench/reach_target-state-v0", "the RLBench robot suite and CoppeliaSim"),
    **{
        f"Roboschool{name}": (f"{name}BulletEnv-v0", "the pybullet extra")
        for name in ("Ant", "HalfCheetah", "Hopper", "Humanoid", "InvertedPendulum", "Reacher")
    },
    "RoboschoolWalker2d": ("Walker2DBulletEnv-v0", "the pybullet extra"),
}
FAMILIES = {
    "gymnasium.envs.classic_control": "classic_control",
    "gymnasium.envs.box2d": "box2d",
    "gymnasium.envs.mujoco": "mujoco",
    "gymnasium.envs.toy_text": "finite",
    "ale_py": "atari",
    "rlbench_cli.envs.finite.": "finite",
    "minigrid.": "minigrid",
    "pybullet_envs_gymnasium": "pybullet",
    "gymnasium_robotics": "robotics",
}
ATARI_IDS = r"ALE/|\w+(NoFrameskip|Deterministic)-v\d"
NEEDS_JAX = ("phys2d", "tabular")  # namespaces that Gymnasium registers even without it


def make_importable(folder: Path) -> None:
    """After everything that is installed."""
    if str(folder.absolute()) not in sys.path:
        sys.path.append(str(folder.absolute()))


def import_users_module(name: str) -> ModuleType:
    make_importable(Path.cwd())
    if name.endswith(".py"):
        raise UsageError(f"{name} is a file's name. Write the module as Python imports it: {name[:-3]}.")
    if not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"{name!r} is not a module name. Write it as Python imports it, with no path.")
    opened_files.watch(name)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # the module is there, and one of its own imports failed
        raise UsageError(f"There is no module {name} installed or in the current folder.") from None


def find_spec(typed: str, also_known: Sequence[str] = ()) -> EnvSpec:
    module, _, env_id = typed.rpartition(":")
    name = env_id.rsplit("-v", 1)[0]
    retired = not module and name in ELSEWHERE and env_id != ELSEWHERE[name][0]
    if extra := None if retired else extras.providing(module, env_id):
        extras.load(extra)
    elif module and module != "ale_py":
        found: Any = getattr(import_users_module(module), env_id, None)
        if callable(found) and env_id not in gym.registry:
            return EnvSpec(env_id, found)
    lacks_atari = env_id not in gym.registry and not _register_atari()
    if lacks_atari and re.match(ATARI_IDS, env_id):
        raise missing("atari", f"{env_id} needs the package ale-py.")
    spec = gym.registry.get(env_id)
    if spec is not None and _works(spec):
        if family(spec) == "box2d":
            require("box2d", "Box2D", purpose=env_id)
        return spec

    if spec is not None and spec.namespace in NEEDS_JAX:
        raise UsageError(f"{env_id} is a JAX version of {spec.name}, and needs gymnasium[jax], which is not installed.")
    if retired:
        raise UsageError("There is no {}. Use env={}, which needs {}.".format(env_id, *ELSEWHERE[name]))
    if versions := [other for other in working_specs() if _same_task(other, name)]:
        newest = max(versions, key=lambda other: other.version or 0).id
        raise UsageError(
            f"This Gymnasium cannot make {env_id}. Use env={module and module + ':'}{newest}; "
            "scores differ between versions."
        )
    hint = suggest(env_id, [*also_known, *(other.id for other in working_specs())])
    unknown = f"Unknown environment {env_id}. {hint or 'For your own, write env=module:Id.'}"
    if lacks_atari and not module:
        raise missing("atari", f"{unknown} If it is an Atari game, it needs the package ale-py.")
    raise UsageError(unknown)


def working_specs() -> list[EnvSpec]:
    _register_atari()
    return [spec for spec in gym.registry.values() if _works(spec)]


def family(spec: EnvSpec) -> str | None:
    if spec.namespace == "dm_control":
        return "dm_control"
    return next((name for prefix, name in FAMILIES.items() if str(spec.entry_point).startswith(prefix)), None)


def _register_atari() -> bool:
    """Whether its package is installed."""
    if installed := importlib.util.find_spec("ale_py") is not None:
        importlib.import_module("ale_py")
    return installed


def _same_task(spec: EnvSpec, name: str) -> bool:
    return spec.id.rsplit("-v", 1)[0].lower() == name.lower()


def _works(spec: EnvSpec) -> bool:
    if spec.namespace in NEEDS_JAX:
        return all(map(importlib.util.find_spec, ("jax", "flax", "array_api_compat")))
    # Gymnasium keeps retired ids registered, with an entry point that raises.
    retired = getattr(spec.entry_point, "__module__", None) == "gymnasium.envs"
    needs_mujoco_py = "MujocoPy" in str(spec.entry_point)
    # Pusher-v4's model needs MuJoCo 2, and the other is Shimmy's wrapper, which needs an environment to wrap.
    return not retired and not needs_mujoco_py and spec.id not in ("Pusher-v4", "dm_control/compatibility-env-v0")
