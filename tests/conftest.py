import os
from pathlib import Path

import pytest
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
