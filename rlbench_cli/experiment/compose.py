"""From what the user typed to a checked config: defaults, presets, their file, then the command line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rlbench_cli.agents.base import Agent
from rlbench_cli.envs.names import family, find_spec, import_users_module
from rlbench_cli.envs.task import Task
from rlbench_cli.errors import UsageError, suggest
from rlbench_cli.experiment import overrides, yaml_files
from rlbench_cli.experiment.config import RunConfig

Tree = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)
_SHOWS_IMAGES: dict[str, bool] = {}
IN_LABELS = ("algo.", "env_kwargs.", "wrappers", "max_episode_steps", "init_from")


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
            raise UsageError(_unknown_key(key, RunConfig, ""))
        raise UsageError("Choose an algorithm and an environment, for example: algo=ppo env=CartPole-v1")
    name = str(name)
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
    return Plan(config, list(words), config.label or _label(config, tuned))


def validate(tree: Tree) -> RunConfig:
    if not isinstance(tree.get("algo"), dict):
        raise UsageError("The config has no `algo` section.")
    settings = check_section(agent_class(tree["algo"].get("agent")).Settings, tree["algo"], "algo.")
    return check_section(RunConfig, tree | {"algo": settings}, "")


def agent_class(target: object) -> type[Agent]:
    module, _, name = str(target).partition(":")
    if not name or not hasattr(found := import_users_module(module), name):
        raise UsageError(f"algo.agent should name a class as module:Class, and {target} does not.")
    return getattr(found, name)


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
    described = dict(yaml_files.read_group("env", name, config_dir))
    keys = {
        "id": "env",
        "kwargs": "env_kwargs",
        "wrappers": "wrappers",
        "max_episode_steps": "max_episode_steps",
    }
    keys |= {key: key for key in keys.values()}
    for key in described.keys() - keys.keys():
        raise UsageError(f"Unknown key {key} in env/{name}.yaml. {suggest(key, keys)}")
    if "env" not in (layer := {keys[key]: value for key, value in described.items()}):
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


def check_section(model: type[Model], tree: Tree, prefix: str) -> Model:
    try:
        return model.model_validate(tree)
    except ValidationError as invalid:
        problems: dict[str, list[str]] = {}
        for error in invalid.errors():
            section, path, rest = model, prefix, [str(part) for part in error["loc"]]
            while len(rest) > 1 and hasattr(inner := section.model_fields[rest[0]].annotation, "model_fields"):
                section, path, rest = inner, f"{path}{rest[0]}.", rest[1:]  # type: ignore[assignment]
            if error["type"] == "extra_forbidden":
                raise UsageError(_unknown_key(rest[0], section, path)) from None
            key = (path + "".join(rest[:1])).rstrip(".")
            subject = key if error["type"] == "missing" or not rest else f"{key}={error['input']!r}"
            problem = error["msg"].removeprefix("Input ").removeprefix("Value error, ")
            problems.setdefault(subject, []).append(problem.replace("Field required", "is missing"))
        raise UsageError("\n".join(f"{key}: {', or '.join(why)}." for key, why in problems.items())) from None


def _unknown_key(key: str, section: type[BaseModel], path: str) -> str:
    if key == "seeds":
        return "seeds=N belongs to rlb sweep. One run takes seed=N."
    hint = suggest(key, section.model_fields).replace("mean ", f"mean {path}")
    if not path and "mean" not in hint:
        hint = f"If it is the algorithm's, write algo.{key}. rlb config shows every key."
    return f"Unknown key {path}{key}. {hint}"


def _leaves(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        yield from (_leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [(f"{prefix}{key}", value)])


def _label(config: RunConfig, tuned: Tree) -> str:
    """The algorithm, and what differs from the bare command."""
    defaults = dict(_leaves(tuned)) | {"algo.name": config.algo.name}
    changes = [
        f"{key.removeprefix('algo.').removeprefix('env_kwargs.')}={_as_typed(value)}"
        for key, value in _leaves(config.model_dump())
        if key.startswith(IN_LABELS) and value != defaults.get(key)
    ]
    return " ".join([config.algo.name, *changes])


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_typed, value))}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
