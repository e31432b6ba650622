"""An agent with its parameters: distances and actions for states as the environment gives them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Scale
from transitive_rl.networks.kernels import jit
from transitive_rl.policies.planner import Steering
from transitive_rl.policies.protocol import Params


@dataclass(frozen=True)
class Actor:
    """The one place where inputs are scaled for a trained agent. Actors of one agent share their compiled programs."""

    agent: Algorithm
    params: Params
    scale: Scale

    def distances(self, states: np.ndarray, goals: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """In steps. Any of the inputs may be a single row."""
        return np.asarray(_distances(self.agent, self.params, self.scale, states, goals, actions), float)

    def decide(
        self, memory: Any, states: np.ndarray, goals: np.ndarray, step_ids: np.ndarray, seed: int
    ) -> tuple[np.ndarray, Any]:
        """A chunk for each row, [rows, chunk, action size], and the agent's next memory.

        A step's id is its (task, episode, time). With the seed, it makes the row's random key.
        """
        chunks, memory = _decide(self.agent, self.params, self.scale, memory, states, goals, step_ids, np.uint32(seed))
        return np.asarray(chunks).reshape(len(states), self.agent.chunk, -1), memory


class Player:
    """Plays a fixed number of episodes side by side, and holds all that is carried from one step to the next.

    A row whose time is 0 starts a new episode.
    """

    def __init__(self, actor: Actor, rows: int, seed: int, planner: Steering | None = None) -> None:
        if planner and actor.agent.subgoals:
            actor = replace(actor, agent=actor.agent.lower_level)
        self._actor, self._seed, self._planner = actor, seed, planner
        self.chunks = np.zeros((rows, actor.agent.chunk, actor.agent.spaces.action_size), np.float32)
        self.memory = actor.agent.initial_memory(rows)
        self.routes: dict[int, Any] = {}

    def __call__(self, states: np.ndarray, goals: np.ndarray, step_ids: np.ndarray) -> np.ndarray:
        times = step_ids[:, 2]
        if self._planner:
            goals = self._planner.waypoints(self.routes, states, goals, times)
        phases = times % self._actor.agent.chunk  # Each chunk is played to its end.
        if (due := phases == 0).any():
            fresh, self.memory = self._actor.decide(self.memory, states, goals, step_ids, self._seed)
            self.chunks[due] = fresh[due]
        return self.chunks[np.arange(len(states)), phases]


def _scaled(agent: Algorithm, scale: Scale, states: Array, goals: Array) -> tuple[Array, Array]:
    return scale.apply(states), Scale._make(map(agent.spaces.goal_in, scale)).apply(goals)


@partial(jit, static_argnums=0)
def _distances(agent: Algorithm, params: Params, scale: Scale, states: Array, goals: Array, actions: Array) -> Array:
    inputs = *_scaled(agent, scale, states, goals), actions
    rows = max(map(len, inputs))
    return agent.distances(params, *(jnp.broadcast_to(part, (rows, part.shape[1])) for part in inputs))


@partial(jit, static_argnums=0)
def _decide(
    agent: Algorithm, params: Params, scale: Scale, memory: Any, states: Array, goals: Array, ids: Array, seed: Array
) -> tuple[Array, Any]:
    def key_for(step_id: Array) -> Array:
        key = jax.random.key(seed)
        for number in step_id:
            key = jax.random.fold_in(key, number)
        return key

    def by_row(chosen: Array, first: Any, second: Any) -> Any:
        return jax.tree.map(partial(jax.vmap(jnp.where), chosen), first, second)

    memory = by_row(ids[:, 2] == 0, agent.initial_memory(len(states)), memory)
    chunks, later = agent.act(params, memory, *_scaled(agent, scale, states, goals), jax.vmap(key_for)(ids))
    return chunks, by_row(ids[:, 2] % agent.chunk == 0, later, memory)
