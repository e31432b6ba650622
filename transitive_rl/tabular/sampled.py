"""TRL's own rule on a table: split points from recorded paths, and an expectile for the maximum."""

from typing import NamedTuple

import numpy as np

from transitive_rl.tabular import graphs

DISCOUNT = 0.9
EXPECTILES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.99)
SAFE_STEPS = 5


def random_walks(edges: np.ndarray, count: int, steps: int, seed: int) -> np.ndarray:
    """[count, steps + 1] states. Each walk starts anywhere, and takes any edge with equal chance."""
    random = np.random.default_rng(seed)
    neighbours, degrees = graphs.neighbours(edges)
    states = [random.integers(len(edges), size=count)]
    for _ in range(steps):
        states.append(neighbours[states[-1], random.integers(degrees[states[-1]])])
    return np.transpose(states)


def expectile_values(
    paths: np.ndarray, expectile: float, seed: int, rounds: int = 200, draws: int = 20_000
) -> np.ndarray:
    """V(s_i, s_j) moves towards the expectile of leg(i, k) · leg(k, j), for random i ≤ k < j on one of `paths`."""
    random, size, last = np.random.default_rng(seed), paths.max() + 1, paths.shape[1] - 1
    values = np.eye(size)
    for _ in range(rounds):
        path, i = random.integers(len(paths), size=draws), random.integers(last, size=draws)
        j = np.minimum(i + random.geometric(1 - DISCOUNT, draws), last)
        k = random.integers(i, j)
        legs = [
            np.where(v - u <= 1, DISCOUNT ** (v - u), values[paths[path, u], paths[path, v]])
            for u, v in [(i, k), (k, j)]
        ]
        pairs = paths[path, i] * size + paths[path, j]
        errors = legs[0] * legs[1] - values.flat[pairs]
        weights = np.where(errors >= 0, expectile, 1 - expectile)
        pull, mass = (np.bincount(pairs, terms, size**2).reshape(size, size) for terms in (weights * errors, weights))
        # The 1 keeps a rare pair from jumping to each single target, whatever its weight.
        values += pull / (mass + 1)
        np.fill_diagonal(values, 1)
    return values


def learned_distances(edges: np.ndarray, seed: int) -> dict[float, np.ndarray]:
    """By expectile: log_γ V of every pair, learned from the same random walks."""
    paths = random_walks(edges, count=2000, steps=100, seed=seed)
    return {each: np.log(expectile_values(paths, each, seed).clip(1e-30)) / np.log(DISCOUNT) for each in EXPECTILES}


class Gamble(NamedTuple):
    believed: float  # The transitive rule's value of the start.
    earned: float  # The true value of the route that it prefers.
    best: float


def gamble(chance: float) -> Gamble:
    """A safe road takes SAFE_STEPS steps. A shortcut takes 2 with probability `chance`, and otherwise ends in a pit."""
    start, goal, shortcut, pit = 0, SAFE_STEPS, SAFE_STEPS + 1, SAFE_STEPS + 2
    moves = np.zeros((2, pit + 1, pit + 1))  # [action, state, next state]; the actions differ only at the start.
    moves[:, [*range(goal), shortcut, pit], [*range(1, goal + 1), goal, pit]] = 1
    moves[1, start, [1, shortcut, pit]] = 0, chance, 1 - chance
    # Data shows that a step happened, not how likely it was.
    believed, _ = graphs.converge(moves.sum(axis=0) > 0, graphs.transitive_sweep, DISCOUNT)
    preferred = ((moves[:, start] > 0) * believed[:, goal]).max(axis=1).argmax()
    true = at_goal = np.eye(pit + 1)[goal]
    for _ in range(SAFE_STEPS):
        true = np.maximum(at_goal, DISCOUNT * (moves @ true).max(axis=0))
    return Gamble(believed[start, goal], DISCOUNT * moves[preferred, start] @ true, true[start])
