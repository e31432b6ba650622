"""Goal-conditioned values on a known graph, by synchronous sweeps. A graph is a matrix of bool: is there an edge?"""

from collections.abc import Callable
from functools import partial

import numpy as np

DISCOUNT = 0.99
Sweep = Callable[[np.ndarray], np.ndarray]


def grid(walls: np.ndarray) -> np.ndarray:
    """The free cells in row-major order, each joined to its four neighbours."""
    cells = np.argwhere(~walls)
    return np.abs(cells[:, None] - cells).sum(axis=2) == 1


def chain(horizon: int) -> np.ndarray:
    """A line whose ends are `horizon` steps apart."""
    return grid(np.zeros((1, horizon + 1), bool))


def neighbours(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each state that begins with its neighbours, and how many it has."""
    return np.argsort(~edges, axis=1, kind="stable"), edges.sum(axis=1)


def shortest_paths(edges: np.ndarray) -> np.ndarray:
    from scipy.sparse.csgraph import shortest_path

    return shortest_path(edges, unweighted=True)


def one_step_values(edges: np.ndarray, discount: float = DISCOUNT) -> np.ndarray:
    """V(s, s) = 1, γ across an edge, and otherwise 0."""
    return np.maximum(np.eye(len(edges)), discount * edges)


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """max over w of first(s, w) · second(w, g)."""
    return np.array([(row[row > 0, None] * second[row > 0]).max(axis=0) for row in first])


def transitive_sweep(values: np.ndarray) -> np.ndarray:
    return joined(values, values)


def td_sweep(edges: np.ndarray, n: int, discount: float = DISCOUNT) -> Sweep:
    """TD-n at its best: the first leg is the best path of up to n steps."""
    step = first_leg = one_step_values(edges, discount)
    for _ in range(n - 1):
        first_leg = joined(step, first_leg)
    return partial(joined, first_leg)


def converge(edges: np.ndarray, sweep: Sweep, discount: float = DISCOUNT) -> tuple[np.ndarray, int]:
    """The fixed point from the one-step values, and how many sweeps changed something."""
    values, sweeps = one_step_values(edges, discount), 0
    while not np.allclose(updated := sweep(values), values, rtol=1e-9, atol=0):
        values, sweeps = updated, sweeps + 1
    return values, sweeps


def sweeps_needed(edges: np.ndarray) -> dict[str, int]:
    """The graph's horizon (its diameter), and the sweeps that each rule takes to reach γ^d for every pair."""
    distances = shortest_paths(edges)
    counts = {"horizon": int(distances[np.isfinite(distances)].max())}
    rules = {"TD": td_sweep(edges, 1), "TD-4": td_sweep(edges, 4), "TD-16": td_sweep(edges, 16)}
    for name, sweep in (rules | {"transitive": transitive_sweep}).items():
        values, counts[name] = converge(edges, sweep)
        np.testing.assert_allclose(values, DISCOUNT**distances, err_msg=f"{name} did not find the shortest paths")
    return counts
