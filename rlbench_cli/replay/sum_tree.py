"""Sampling in proportion to weights, in logarithmic time (Schaul et al., 2016, appendix B.2.1).

A tree is one array: node i has children 2i and 2i+1, the root is 1, and the second half holds the leaves.
"""

import numpy as np

from rlbench_cli.ops.jit import kernel


def new_tree(leaves: int) -> np.ndarray:
    return np.zeros(2 << (leaves - 1).bit_length())


@kernel(inline=True, allocates=False)
def set_weight(tree: np.ndarray, leaf: int, weight: float) -> None:
    node = len(tree) // 2 + leaf
    if tree[node] != weight:
        tree[node] = weight
        while node > 1:
            weight += tree[node ^ 1]  # summed afresh, since adding differences would drift
            node //= 2
            tree[node] = weight


@kernel()
def find(tree: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """For each uniform draw, a leaf from its own equal share of the total weight; never one of weight zero."""
    masses, nodes = np.empty(len(draws)), np.empty(len(draws), np.int64)
    for i in range(len(draws)):
        masses[i], nodes[i] = (i + draws[i]) / len(draws) * tree[1], 1
    while nodes[0] < len(tree) // 2:  # level by level, so that the searches' cache misses overlap
        for i in range(len(nodes)):
            left = 2 * nodes[i]
            right = (masses[i] >= tree[left]) & (tree[left + 1] > 0)
            masses[i] -= right * tree[left]
            nodes[i] = left + right
    for i in range(len(nodes)):
        nodes[i] -= len(tree) // 2
    return nodes
