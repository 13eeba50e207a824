"""Runs each page's examples in an empty folder: `sh` and `python` blocks in order, after saving any block whose first
line is a comment that names a file. A block under `<!-- not run -->` is left out.

python .ci/run_examples.py PAGE...
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"(<!-- not run -->\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMANDS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def run_page(page: Path, folder: Path) -> None:
    for skipped, language, code in BLOCK.findall(page.read_text("utf-8")):
        if named := re.match(r"# ([\w/-]+\.(?:py|yaml))\n", code):
            (folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / named[1]).write_text(code, "utf-8")
        elif language in COMMANDS and not skipped:
            done = subprocess.run([*COMMANDS[language], code], cwd=folder, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"In {page.name}:\n{code}\n{done.stdout}\n{done.stderr}")
            print(f"{page.name}: ran {code.splitlines()[0]}")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as empty:
            run_page(Path(name), Path(empty))
