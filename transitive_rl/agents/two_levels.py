"""The batch of the agents whose upper policy names a subgoal for the lower one."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Rows, Scale
from transitive_rl.datasets.sampler import Dataset


class TwoLevelBatch(NamedTuple):
    i: Rows
    k: Rows  # The agent's `stride` rows later.
    j: Rows  # The value's goal.
    low_goal: Array
    high_goal: Array
    subgoal: Rows  # On the way to the high goal.


def sample_two_levels(
    agent: Algorithm, steps: int, dataset: Dataset, scale: Scale, key: Array, size: int
) -> TwoLevelBatch:
    """The low goal is `steps` rows ahead. So is the subgoal, unless the high goal comes first."""
    rows, discount = partial(agent.rows, dataset, scale), agent.config.discount
    start_key, goal_key, high_key = jax.random.split(key, 3)
    i = rows(dataset.draw_starts(start_key, size, room=agent.chunk))
    k, ahead = (i.row + jnp.minimum(n, i.last - i.row) for n in (agent.stride, steps))
    j = dataset.draw_goals(goal_key, i.row, agent.config.goals, discount)
    high_goal = dataset.draw_goals(high_key, i.row, agent.policy.config.goals, discount)
    subgoal = jnp.where((i.row < high_goal) & (high_goal < ahead), high_goal, ahead)
    return TwoLevelBatch(i, rows(k), rows(j), rows(ahead).goal, rows(high_goal).goal, rows(subgoal))
