"""Teaching an actor to do without its hints, by DAgger (Ross, Gordon and Bagnell, arXiv 1011.0686).

The pupil acts, and is fitted to what the teacher, who has the hints, would have done there.
"""

from collections import deque
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from transitive_rl.networks.kernels import jit
from transitive_rl.walkers.network import Network
from transitive_rl.walkers.ppo import MINIBATCH, OPTIMISER
from transitive_rl.walkers.practice import Experience

REMEMBERED_ROUNDS = 100
UPDATES_PER_ROUND = 150


class Pupil:
    """It begins as a copy of its teacher."""

    def __init__(self, teacher: Network, seed: int) -> None:
        self.actor = self._teacher = teacher
        self._moments, self._random = OPTIMISER.init(teacher.layers), np.random.default_rng(seed)
        self._memory: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=REMEMBERED_ROUNDS)

    def learn(self, experience: Experience, rate: float) -> None:
        seen, states = (part.reshape(-1, part.shape[-1]) for part in (experience.seen, experience.states))
        self._memory.append((seen, np.asarray(_act(self._teacher, states))))
        rounds = self._random.integers(len(self._memory), size=UPDATES_PER_ROUND)
        rows = self._random.integers(len(seen), size=(UPDATES_PER_ROUND, MINIBATCH))
        batches = [[part[chosen] for part in self._memory[round_]] for round_, chosen in zip(rounds, rows, strict=True)]
        layers, self._moments = _fit(self.actor, self._moments, *map(np.array, zip(*batches, strict=True)), rate)
        self.actor = self.actor._replace(layers=jax.device_get(layers))


@jit
def _act(actor: Network, inputs: Array) -> Array:
    return actor(inputs)


@jit
def _fit(actor: Network, moments: Any, inputs: Array, wanted: Array, rate: float) -> tuple[Any, Any]:
    def loss(layers: Any, inputs: Array, wanted: Array) -> Array:
        return jnp.mean((actor._replace(layers=layers)(inputs) - wanted) ** 2)

    def update(carry: tuple[Any, Any], batch: tuple[Array, Array]) -> tuple[tuple[Any, Any], None]:
        layers, moments = carry
        directions, moments = OPTIMISER.update(jax.grad(loss)(layers, *batch), moments, layers)
        return (optax.tree.add_scale(layers, rate, directions), moments), None

    return jax.lax.scan(update, (actor.layers, moments), (inputs, wanted))[0]
