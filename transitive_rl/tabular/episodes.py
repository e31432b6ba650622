"""Playing a given policy in a discrete Gymnasium environment."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from transitive_rl.errors import UserError


class Episodes(NamedTuple):
    """One episode for each of several independent runs, padded to the longest."""

    states: np.ndarray  # [runs, time + 1]; the last state repeats
    rewards: np.ndarray  # [runs, time]; zero after the end
    lengths: np.ndarray  # [runs]
    cut_short: np.ndarray  # [runs]: ended by a time limit, so the last state still has a value


def digits(space: gymnasium.Space[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The lowest value and the number of values of each part of a discrete space."""
    if isinstance(space, spaces.Tuple):
        lowest, sizes = zip(*map(digits, space), strict=True)
        return np.concatenate(lowest), np.concatenate(sizes)
    if isinstance(space, spaces.Discrete):
        return np.array([space.start]), np.array([space.n])
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.ravel(), space.nvec.ravel()
    raise UserError(f"a table needs discrete states, not a {type(space).__name__}; try FrozenLake-v1")


def policy_table(env: gymnasium.Env[Any, Any], policy: np.ndarray | None = None) -> np.ndarray:
    """Probabilities [states, actions], from the same, from one action a state, or from None (uniform)."""
    if not isinstance(env.action_space, spaces.Discrete):
        raise UserError(f"a table needs Discrete actions, not a {type(env.action_space).__name__}; try FrozenLake-v1")
    states, actions = int(digits(env.observation_space)[1].prod()), int(env.action_space.n)
    table = np.full((states, actions), 1 / actions) if policy is None else np.asarray(policy, float)
    if table.shape == (states,):
        table = table[:, None] == env.action_space.start + np.arange(actions)
    if table.shape != (states, actions) or (table < 0).any() or not np.allclose(table.sum(axis=1), 1, atol=1e-3):
        raise UserError(
            f"the policy must give each of the {states} states a valid action, or {actions} probabilities that sum to 1"
        )
    return table / table.sum(axis=1, keepdims=True)


def play(
    env: gymnasium.Env[Any, Any], policy: np.ndarray | None, episodes: int, runs: int, seed: int, limit: int = 1000
) -> list[Episodes]:
    """`episodes` in a row for each run, of at most `limit` steps. A state of several parts is numbered row-major."""
    random, cumulative = np.random.default_rng(seed), policy_table(env, policy).cumsum(axis=1)[:, :-1]
    lowest, sizes = digits(env.observation_space)
    first_action = int(digits(env.action_space)[0][0])
    places = np.cumprod([1, *sizes[:0:-1]])[::-1]
    env.reset(seed=int(random.integers(2**31)))

    def number(observation: Any) -> int:
        return int((np.ravel(observation) - lowest) @ places)

    def episode() -> tuple[list[int], list[float], bool]:
        states, rewards = [number(env.reset()[0])], []
        for _ in range(limit):
            action = first_action + int(cumulative[states[-1]].searchsorted(random.random(), side="right"))
            observation, reward, terminated, truncated, _ = env.step(action)
            # A terminal observation need not lie in the space, and is never looked up.
            states.append(states[-1] if terminated else number(observation))
            rewards.append(float(reward))
            if terminated or truncated:
                break
        return states, rewards, not terminated

    def padded() -> Episodes:
        states, rewards, cut_short = zip(*(episode() for _ in range(runs)), strict=True)
        lengths = np.array([len(row) for row in rewards])
        gaps = lengths.max() - lengths
        return Episodes(
            np.array([row + row[-1:] * gap for row, gap in zip(states, gaps, strict=True)]),
            np.array([row + [0.0] * gap for row, gap in zip(rewards, gaps, strict=True)]),
            lengths,
            np.array(cut_short),
        )

    return [padded() for _ in range(episodes)]
