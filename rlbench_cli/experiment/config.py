"""A run's resolved config."""

import hashlib
import os
from functools import cached_property
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field, SerializeAsAny, StrictBool, field_validator

from rlbench_cli.envs.task import Task
from rlbench_cli.records.folder import RunFolder
from rlbench_cli.settings import AlgoSettings, Count, Section, Whole

HASHED = {"env", "env_kwargs", "wrappers", "max_episode_steps", "algo", "steps", "init_from"}
MAX_EVAL_EPISODES = 1_000_000


class EvalSettings(Section):
    episodes: Annotated[Count, Field(le=MAX_EVAL_EPISODES)]
    every: Whole | None
    max_steps: Count | None
    deterministic: bool


class CheckpointSettings(Section):
    every: Count | None
    keep: Whole


class RunConfig(Section):
    """`configs/run.yaml` explains each key."""

    env: str
    env_kwargs: dict[str, Any]
    wrappers: list[str | dict[str, dict[str, Any]]]
    max_episode_steps: Count | None
    algo: SerializeAsAny[AlgoSettings]
    steps: Count
    seed: Whole
    init_from: str | None
    device: str
    threads: Annotated[Count, Field(le=4096)] | None
    compile: Literal["auto"] | StrictBool
    out: Annotated[str, Field(min_length=1)]
    label: str | None
    eval: EvalSettings
    checkpoint: CheckpointSettings

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if device not in ("auto", "cpu", "cuda") and not (device.startswith("cuda:") and device[5:].isdecimal()):
            raise ValueError("should be auto, cpu, cuda or cuda:N")
        return device

    @field_validator("init_from")
    @classmethod
    def _one_spelling(cls, path: str | None) -> str | None:
        return path and os.path.normpath(path)

    @cached_property
    def task(self) -> Task:
        return Task(self.env, self.env_kwargs, list(self.wrappers), self.max_episode_steps)

    @cached_property
    def hash(self) -> str:
        """Of what decides the learning, so that seeds and devices of one experiment sit together."""
        text = yaml.safe_dump(self.model_dump(include=HASHED), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:10]

    @property
    def folder(self) -> RunFolder:
        return RunFolder.locate(self.out, self.env, self.algo.name, self.hash, self.seed)
