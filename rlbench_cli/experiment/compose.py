"""From what the user typed to a checked config: defaults, presets, their file, then the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from rlbench_cli.envs.names import family, find_spec
from rlbench_cli.envs.task import Task
from rlbench_cli.errors import UsageError, suggest
from rlbench_cli.experiment import overrides, yaml_files
from rlbench_cli.experiment.config import RunConfig
from rlbench_cli.experiment.labels import default_label
from rlbench_cli.experiment.validation import Tree, unknown_key, validate

ENV_FILE_KEYS = {"id": "env", "kwargs": "env_kwargs", "wrappers": "wrappers", "max_episode_steps": "max_episode_steps"}
_SHOWS_IMAGES: dict[str, bool] = {}


@dataclass(frozen=True)
class Plan:
    config: RunConfig
    overrides: list[str]  # as typed
    label: str


def compose(words: Sequence[str], config_file: Path | None = None, config_dir: Path | None = None) -> Plan:
    layers = [nest(key, value) for key, value in yaml_files.read(config_file).items()] if config_file else []
    layers += [nest(*overrides.parse(word)) for word in words]
    layers = [layer | {"algo": {"name": layer["algo"]}} if _names_algo(layer) else layer for layer in layers]
    user: Tree = reduce(merge, layers, {})

    name, algos = user.get("algo", {}).get("name"), yaml_files.group_files("algo", config_dir)
    if name is None or user.get("env") is None:
        for key in user.keys() - RunConfig.model_fields.keys():
            raise UsageError(unknown_key(key, RunConfig, ""))
        raise UsageError("Choose an algorithm and an environment, for example: algo=ppo env=CartPole-v1")
    name = user["algo"]["name"] = str(name).lower() if str(name).lower() in algos else str(name)
    if any("agent" in layer.get("algo", {}) and layer["algo"].get("name", name) != name for layer in layers):
        raise UsageError(f"{config_file} is another algorithm's whole config, so algo={name} cannot apply to it.")
    if name not in algos and "agent" not in user["algo"]:
        raise UsageError(f"Unknown algorithm {name}. {suggest(name, algos)}")
    algo = yaml_files.read_group("algo", name, config_dir) if name in algos else {}

    env = environment(str(user.pop("env")), config_dir)
    preset = user["algo"].get("preset", algo.get("preset")) if name in algos else None

    def resolve(images: bool) -> tuple[Tree, RunConfig]:
        presets = _presets(preset, env["env"], images, config_dir)
        tuned = reduce(merge, [yaml_files.run_defaults(), {"algo": algo}, *presets])
        return tuned, validate(reduce(merge, [env, user], tuned))

    tuned, config = resolve(images=False)
    if _shows_images(config.task):
        tuned, config = resolve(images=True)
    return Plan(config, list(words), config.label or default_label(config, tuned))


def merge(base: Tree, top: Tree) -> Tree:
    both = (key for key in top if isinstance(top[key], dict) and isinstance(base.get(key), dict))
    return base | top | {key: merge(base[key], top[key]) for key in both}


def _names_algo(layer: Tree) -> bool:
    return not isinstance(layer.get("algo", {}), dict)


def nest(key: object, value: Any) -> Tree:
    return reduce(lambda inner, part: {part: inner}, reversed(str(key).split(".")), value)


def environment(name: str, config_dir: Path | None) -> Tree:
    """The keys that `env=NAME` sets."""
    if name not in (files := yaml_files.group_files("env", config_dir)):
        find_spec(name, also_known=list(files))
        return {"env": name}
    described = yaml_files.read_group("env", name, config_dir)
    for key in described.keys() - ENV_FILE_KEYS.keys():
        raise UsageError(f"Unknown key {key} in env/{name}.yaml. {suggest(key, ENV_FILE_KEYS)}")
    if "env" not in (layer := {ENV_FILE_KEYS[key]: value for key, value in described.items()}):
        raise UsageError(f"env/{name}.yaml needs an `id`.")
    return layer


def _shows_images(task: Task) -> bool:
    # Making an environment only to look at its spaces is too slow for every config of a large sweep.
    if (key := repr(task)) not in _SHOWS_IMAGES:
        unknown = family(task.spec) is None or task.wrappers
        _SHOWS_IMAGES[key] = (
            bool(task.observations.image) if unknown else task.is_atari or task.spec.name == "CarRacing"
        )
    return _SHOWS_IMAGES[key]


def _presets(name: str | None, env: str, images: bool, config_dir: Path | None) -> list[Tree]:
    """The layers for any environment, for this one's family, for images, and for this one."""
    if name is None:
        return []
    spec = find_spec(env)
    preset = yaml_files.read_group("preset", name, config_dir)
    general = dict(preset.get(family(spec) or "other", {}))
    own = general.pop("tasks", {}).get(spec.name.removesuffix("NoFrameskip"), {})
    return [preset.get("any", {}), general, preset.get("images", {}) if images else {}, own]
