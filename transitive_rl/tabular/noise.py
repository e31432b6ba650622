"""How an error in every backup adds up along a chain, under each rule."""

from collections.abc import Callable

import numpy as np

NOISE = 0.02
# For a pair that is `length` steps apart: how many steps the first leg has, and whether it is an estimate.
RULES: dict[str, Callable[[int], tuple[int, bool]]] = {
    "TD": lambda length: (1, False),
    "TD-4": lambda length: (min(4, length), False),
    "TD-16": lambda length: (min(16, length), False),
    "MC": lambda length: (length, False),
    "transitive": lambda length: (length // 2, True),
}


def accumulated_error(rule: str, proportional: bool, seed: int, horizon: int = 256, starts: int = 20_000) -> np.ndarray:
    """The RMS error of the distance log_γ V, in steps, for each true distance 0 … `horizon`.

    Every backup adds Gaussian noise, of NOISE steps or, if `proportional`, of NOISE times the distance. Only the
    distances 0 and 1 are exact.
    """
    random = np.random.default_rng(seed)
    errors = np.zeros((horizon + 1, starts))  # By length and first state. The chain is a ring, so it has no edge cases.
    for length in range(2, horizon + 1):
        first, estimated = RULES[rule](length)
        inherited = estimated * errors[first] + np.roll(errors[length - first], -first)
        errors[length] = inherited + NOISE * (length if proportional else 1) * random.standard_normal(starts)
    return np.sqrt((errors**2).mean(axis=1))
