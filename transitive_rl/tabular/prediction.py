"""Estimating a policy's values: TD-n and Monte Carlo from episodes, dynamic programming from the model.

Tables are [..., runs, states]. Their leading axes hold settings, such as learning rates, that see the same episodes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from transitive_rl.errors import UserError
from transitive_rl.tabular.episodes import Episodes, digits, policy_table


@dataclass(frozen=True)
class Estimator:
    """V(s) += α · (target − V(s)), state by state along each episode."""

    n: int | None  # Rewards before the target bootstraps: 1 is TD(0), and None is Monte Carlo.
    first_visit: bool = False

    @property
    def label(self) -> str:
        if self.n is None:
            return "first-visit MC" if self.first_visit else "every-visit MC"
        return "TD(0)" if self.n == 1 else f"TD-{self.n}"

    def target(self, values: np.ndarray, episodes: Episodes, time: int, discount: float) -> np.ndarray:
        """r_t + … + γ^(n−1)·r_(t+n−1) + γ^n·V(s_(t+n)). Nothing follows a terminal, but V follows a time limit."""
        stop = np.minimum(time + (self.n or episodes.rewards.shape[1]), episodes.lengths)
        rewards, runs = episodes.rewards[:, time : stop.max()], np.arange(len(stop))
        goes_on = (stop < episodes.lengths) | episodes.cut_short
        onward = discount ** np.maximum(stop - time, 0) * goes_on * values[..., runs, episodes.states[runs, stop]]
        return rewards @ discount ** np.arange(rewards.shape[1]) + onward

    def learn(
        self, initial: np.ndarray, played: Sequence[Episodes], rate: float | np.ndarray | None, discount: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """After each episode: the table, and the sum of that episode's errors (target − V), [..., runs].

        `rate` broadcasts to [..., runs]. None means 1 / (updates of the state so far), which averages the targets.
        """
        check_discount(discount)
        values, counts = np.array(initial, float), np.zeros(initial.shape[-2:])
        for episodes in played:
            runs, total, before = np.arange(len(episodes.lengths)), np.zeros(values.shape[:-1]), counts.copy()
            for time, states in enumerate(episodes.states.T[:-1]):
                due = time < episodes.lengths
                if self.first_visit:
                    due &= counts[runs, states] == before[runs, states]
                counts[runs, states] += due
                errors = due * (self.target(values, episodes, time, discount) - values[..., runs, states])
                values[..., runs, states] += errors * (1 / counts[runs, states].clip(1) if rate is None else rate)
                total += errors
            yield values.copy(), total


ESTIMATORS = (Estimator(1), Estimator(4), Estimator(None, first_visit=True), Estimator(None))


def check_discount(discount: float) -> None:
    if not 0 <= discount <= 1:
        raise UserError(f"the discount must be between 0 and 1, not {discount}")


def has_model(env: gymnasium.Env[Any, Any]) -> bool:
    return hasattr(env.unwrapped, "P")


def dynamic_programming(env: gymnasium.Env[Any, Any], policy: np.ndarray | None, discount: float) -> np.ndarray:
    """Solve V = r + γ·P·V. The model is `P[state][action]`, a list of (probability, next state, reward, terminated)."""
    check_discount(discount)
    if not has_model(env):
        raise UserError("dynamic programming needs the environment's model, `P`; use TD or Monte Carlo")
    table, model = policy_table(env, policy), env.unwrapped.P  # type: ignore[attr-defined]
    first_state, first_action = digits(env.observation_space)[0][0], digits(env.action_space)[0][0]
    moves, rewards = np.zeros((len(table), len(table))), np.zeros(len(table))
    for (state, action), share in np.ndenumerate(table):
        for probability, after, reward, terminated in model[first_state + state][first_action + action]:
            rewards[state] += share * probability * reward
            if not terminated:
                moves[state, after - first_state] += share * probability
    # Undiscounted, a loop that never ends makes the equations singular. If it never pays, its value is 0.
    endless = _endless(moves) if discount == 1 else np.zeros(len(table), bool)
    if rewards[endless].any():
        raise UserError("at a discount of 1 this policy collects rewards for ever from some state; lower the discount")
    moves[endless] = 0
    return np.linalg.solve(np.eye(len(table)) - discount * moves, rewards)


def _endless(moves: np.ndarray) -> np.ndarray:
    """The states in sets that are never left, not even by termination."""
    from scipy.sparse.csgraph import connected_components

    _, sets = connected_components(moves > 0, connection="strong")
    stays = (moves * (sets[:, None] == sets)).sum(axis=1) > 1 - 1e-12
    return ~np.isin(sets, sets[~stays])
