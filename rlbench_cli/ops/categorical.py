"""Return distributions on evenly spaced atoms."""

from torch import Tensor


def project(probs: Tensor, rewards: Tensor, discounts: Tensor, atoms: Tensor) -> Tensor:
    """The distribution of r + γZ, each atom's mass shared between its two neighbours on the support
    (Bellemare et al., 2017, eq. 7). `probs` is [batch, atoms]."""
    spacing = (atoms[-1] - atoms[0]) / (len(atoms) - 1)
    moved = (rewards[:, None] + discounts[:, None] * atoms).clamp(atoms[0], atoms[-1]) / spacing
    shares = (1 - (moved[:, :, None] - atoms / spacing).abs()).relu()
    return (probs[:, :, None] * shares).sum(1)
