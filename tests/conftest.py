import os
from dataclasses import replace
from pathlib import Path
from zlib import crc32

import pytest
import yaml
from hypothesis import settings

TESTS = Path(__file__).parent
# Before anything imports the package: tests keep their compiled code out of the user's cache.
os.environ.setdefault("RLB_CACHE_DIR", str(TESTS.parent / ".pytest_cache" / "rlb"))
os.environ["PYTHONPATH"] = str(TESTS)  # so that commands find `probes`

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def store():
    """Writes runs with these scores, which are a real run's files with some fields changed. Returns the last."""
    from helpers import train

    template = train("algo=random env=CartPole-v1 steps=50 out=template")
    original, config = template.read(), yaml.safe_load(template.config.read_text())

    def write(scores, out="runs", first=0, algo_keys=None, episode_returns=(10, 20, 30), **changes):
        changes.setdefault("config_hash", f"{crc32(repr((changes.get('label'), algo_keys)).encode()):x}")
        for seed, score in enumerate(scores, first):
            score = None if score is None else float(score)
            record = replace(original, seed=seed, eval_score=score, train_score=score, **changes)
            folder = template.locate(out, record.env, record.algo, record.config_hash, seed)
            folder.path.mkdir(parents=True)
            folder.write(record)
            folder.config.write_text(yaml.dump(config | {"algo": config["algo"] | (algo_keys or {})}))
            rows = (f"{16 * n},{total + seed},16,{n}\n" for n, total in enumerate(episode_returns, 1))
            folder.episodes.write_text("".join(["step,return,length,seconds\n", *rows]))
        return folder

    return write
