"""Spreads out copies of an environment whose episodes all have one length, so that a rollout shows every stage."""

import math

import numpy as np

MOST_GROUPS = 16
UNKNOWN, VARIES = 0, -1


class Stagger:
    """Once most copies have ended their first episode on the same step, one group after another starts afresh.

    Other tasks drift apart by themselves, and are left alone.
    """

    def __init__(self) -> None:
        self.state = np.array([0, UNKNOWN])  # the rollouts so far, and the length of an episode

    def due(self, lengths: np.ndarray, steps: int) -> range:
        """The copies to restart before the next rollout of `steps`, given how far into its episode each one is."""
        rollouts, length = self.state.tolist()
        if length == UNKNOWN:
            began = rollouts * steps - lengths
            if length := int(np.sort(began)[len(began) // 2]):
                length = length if length > steps and (began == length).mean() > 0.5 else VARIES
        self.state[:] = rollouts + 1, length
        if length in (UNKNOWN, VARIES):
            return range(0)
        groups = min(len(lengths), MOST_GROUPS)
        group, wait = divmod(rollouts - math.ceil(length / steps), math.ceil(length / (groups * steps)))
        return range(group, len(lengths), groups) if 0 < group < groups and not wait else range(0)
