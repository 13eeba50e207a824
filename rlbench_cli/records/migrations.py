"""All that knows of earlier formats. Stored files are never rewritten: they are brought up to date as they are read."""

import re
from typing import Any

import numpy as np

Tree = dict[str, Any]

FORMAT = 3
UNNAMED = ""  # in a record's `origin`: it had a config file, and does not say which

# Each config key that some stored runs are older than, with the value that they had without saying so.
# A new key needs a line here, and nothing else.
UNSTATED: Tree = {
    "split_images": False,
    "subtract_background": False,
    "logger": None,
    "copies": None,
    "continued_at": [],
    "algo.hindsight": 0.0,
    "action_masks": False,
    "algo.memory": None,
    "precision": "auto",
    "algo.final_log_std": None,
    "algo.bound_weight": None,
    "algo.network": None,
    "algo.network_kwargs": {},
    "algo.dueling_hidden": None,
    "algo.layer_norm": False,
    "algo.normalize_rewards": False,
    "algo.pink_noise": False,
    "algo.table_scale": None,
    "algo.q_per_action": False,
    "algo.pink_fraction": 0.0,
    "algo.stagger": False,
}


def record(stored: Tree) -> Tree:
    """The content of a `run.json`."""
    if stored["format"] < 2:
        stored |= {"config_file": None, "config_dir": None, "success_rate": None}
    if stored["format"] < 3:
        # One fingerprint covered rlb and the user's modules together.
        codes = dict.fromkeys([stored["code"], *(resume["code"] for resume in stored["resumes"])])
        stored["sources"] = {"task": {}, "method": {"code": "+".join(codes)}}
        stored |= dict.fromkeys(["parent", "precision", "cut_episodes"])
        config = UNNAMED if _had_config_file(stored) else None
        stored["origin"] = {"config": config, "config_dir": stored["config_dir"], "suite": None, "typed": []}
    return {"inherited_steps": 0} | stored | {"format": FORMAT}


def config(stored: Tree) -> Tree:
    """The content of a `config.yaml`. A key in `UNSTATED` may still be absent."""
    return stored | {"algo": stored["algo"] | {"agent": agent(stored["algo"]["agent"])}}


def is_whole(config: Tree) -> bool:
    """Whether it is a run's saved config, to which keys that are newer than the run must not be added."""
    always = {"env", "env_kwargs", "wrappers", "algo", "steps", "init_from", "eval", "checkpoint"}
    return always <= config.keys() and isinstance(config["algo"], dict) and "agent" in config["algo"]


def checkpoint(arrays: Tree) -> Tree:
    """A checkpoint's arrays by name. It holds no format number, so each step must recognise its own input."""
    # Formats 1 and 2 kept a CNN as a network of its own. It is now the first part of the network that it feeds.
    for key in [key for key in arrays if re.fullmatch(r"agent/(model/(policy/|target_)?cnn|adam/cnn_\w+)", key)]:
        fed = next(name for owner in ("weights", "policy", "q") if (name := key.replace("cnn", owner)) in arrays)
        arrays[fed] = np.concatenate([arrays.pop(key), arrays[fed]])
        for part in ("moments", "affine") if key.endswith("/cnn") else ():  # it was never used with a CNN
            arrays[name] = arrays[name := key.replace("cnn", f"normalizer/{part}")][:, :0]
    return arrays


def network(arrays: Tree, key: str, module: Any) -> Tree:
    """Formats 1 and 2 kept a network as one vector: each parameter in turn, as it lies in memory."""
    if key not in arrays:
        return arrays
    vector, parameters = arrays[key], dict(module.named_parameters())
    if len(vector) != (size := sum(parameter.numel() for parameter in parameters.values())):
        raise ValueError(f"{key} has {len(vector)} weights, not {size}")
    named = {}
    for name, parameter in parameters.items():
        strides = [vector.itemsize * stride for stride in parameter.stride()]
        named[f"{key}/{name}"] = np.lib.stride_tricks.as_strided(vector, parameter.shape, strides)
        vector = vector[parameter.numel() :]
    return named


def agent(name: str) -> str:
    """Formats 1 and 2 named a built-in algorithm by its import path."""
    return re.sub(r"^rlbench_cli\.agents\.(\w+):\w+$", r"\1", name)


def _had_config_file(stored: Tree) -> bool:
    if (content := stored["config_file"]) is not None:
        return bool(content) and (bool(stored["overrides"]) or "algo.name" not in content)  # Python's train() has none
    # Format 1 does not say, but its label shows every setting that was changed, however it was given.
    typed = {word.partition("=")[0].rpartition(".")[2] for word in stored["overrides"]}
    shown = set() if "label" in typed else set(re.findall(r"(\w+)=", stored["label"]))
    return not typed >= shown | {"algo", "env"}
