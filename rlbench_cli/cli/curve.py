"""A finished run's learning curve, drawn in text."""

import numpy as np

from rlbench_cli.progress import score_text
from rlbench_cli.records.folder import RunFolder
from rlbench_cli.report.result import read_numbers

WIDTH, HEIGHT = 64, 8
BLOCKS = " ▁▂▃▄▅▆▇█"


def learning_curve(folder: RunFolder) -> str:
    """Each column is the mean return of the episodes that ended in its share of the steps."""
    if (rows := read_numbers(folder.episodes, (0, 1))) is None:
        return ""
    steps, returns = rows
    columns = ((steps - 1) * WIDTH // steps[-1]).astype(int)
    (filled,) = (counts := np.bincount(columns)).nonzero()
    means = np.interp(np.arange(WIDTH), filled, np.bincount(columns, returns)[filled] / counts[filled])
    eighths = 1 + np.round((means - means.min()) / (np.ptp(means) or 1) * (8 * HEIGHT - 1)).astype(int)
    labels = {0: score_text(means.min()), HEIGHT - 1: score_text(means.max()) if np.ptp(means) else ""}
    lines = [
        f"{labels.get(row, ''):>11} │{''.join(BLOCKS[n] for n in (eighths - 8 * row).clip(0, 8))}".rstrip()
        for row in reversed(range(HEIGHT))
    ]
    return "\n".join([*lines, f"{'0':>14}{'training return':^{WIDTH - 22}}{f'{steps[-1]:,.0f} steps':>21}", ""])
