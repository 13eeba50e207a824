from collections.abc import Callable

import numpy as np


def conjugate_gradient(product: Callable[[np.ndarray], np.ndarray], b: np.ndarray, iterations: int) -> np.ndarray:
    """Approximately solves Ax = b, given only v → Av for a positive definite A."""
    x, residual, direction = np.zeros_like(b), b, b
    error = initial_error = dot(b, b)
    for _ in range(iterations):
        if error <= 1e-12 * initial_error:
            break
        bent = product(direction)
        if (curvature := dot(direction, bent)) <= 0:
            break
        x, residual = x + error / curvature * direction, residual - error / curvature * bent
        error, last_error = dot(residual, residual), error
        direction = residual + error / last_error * direction
    return x


def dot(a: np.ndarray, b: np.ndarray) -> float:
    return float((a * b).sum(dtype=np.float64))  # BLAS would round differently on more threads
