"""Where compiled code is kept. Deleting the folder is always safe."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    return Path(os.environ.get("RLB_CACHE_DIR") or platformdirs.user_cache_path("rlb")).absolute()
