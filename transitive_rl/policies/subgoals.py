"""The upper level of a subgoal policy. It learns from hops: a place x = φ(s), and the place y that is n rows later.

The proposer p(y | x) clones the hops. The guide d(x, g) = mean relu(f(g) − f(x)) is a quasimetric, in hops, and is
fitted to 1 + d(y, g) by a low expectile. The subgoal is the proposal that the guide puts nearest to the goal.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.datasets.sampler import Dataset
from transitive_rl.networks.factory import Networks
from transitive_rl.policies.protocol import Metrics, Params

MODES, PROPOSALS, CODE_SIZE = 8, 16, 32
OCTAVES = 3
GOALS_PER_HOP = 9  # Its own end, and those of other hops in the batch.
EXPECTILE = 0.9
CODE_SCALE = 16  # So that new codes are a few hops apart.
NEAR = 1.5  # The goal replaces a subgoal if it is at most this many times as far as the farthest proposal.
POOL, WITNESSES = 4, 256  # Hops are chosen from this many batches, by the density of this many other places.
# In units of the reach, which is the root mean square of a hop in each column.
JITTER, LEAST_SPREAD, BANDWIDTH = 0.3, 0.15, 0.5

Places = Callable[[Array], Array]  # From dataset rows, of any shape that ends in the batch size.


class Hops(NamedTuple):
    start: Array
    end: Array
    length: Array  # 1, or less at the end of a trajectory.


class Subgoals:
    def __init__(self, steps: int, networks: Networks, goal_size: int) -> None:
        self.steps, self._size = steps, goal_size
        self.proposer = networks.plain(MODES * (1 + 2 * goal_size))
        self.guide = networks.plain(CODE_SIZE)

    def init(self, key: Array, place: Array) -> Params:
        first, second = jax.random.split(key)
        proposer = {"network": self.proposer.init(first, _with_waves(place))["params"]}
        proposer["log_reach"] = jnp.full(self._size, -2.0, jnp.float32)
        return {"proposer": proposer, "guide": self.guide.init(second, _with_waves(place))["params"]}

    def draw_targets(self, dataset: Dataset, key: Array, rows: Array) -> Array:
        """The rows that the lower level learns to head for: n/2 … 3n/2 ahead."""
        ahead = jax.random.randint(key, rows.shape, max(1, self.steps // 2), 3 * self.steps // 2 + 1)
        return rows + jnp.minimum(ahead, dataset.remaining[rows])

    def draw_hops(self, dataset: Dataset, places: Places, key: Array, size: int) -> Hops:
        """About as many in every part of the data: tasks often begin or end where the data is thin."""
        rows = dataset.draw_starts(key, (POOL + 1) * size).reshape(-1, size)
        pool, witnesses = rows[1:], places(rows[0])[:WITNESSES]
        steps = jnp.minimum(self.steps, dataset.remaining[pool])
        start, end = (places(index).reshape(-1, self._size) for index in (pool, pool + steps))
        unit = BANDWIDTH * _reach(start, end)
        weights = jnp.cumsum(sum(1 / _density(side / unit, witnesses / unit) for side in (start, end)))
        chosen = jnp.searchsorted(weights, (jnp.arange(size) + 0.5) / size * weights[-1], method="scan_unrolled")
        return Hops(start[chosen], end[chosen], steps.ravel()[chosen] / self.steps)

    def losses(self, params: Params, hops: Hops, key: Array) -> tuple[Metrics, Metrics]:
        guide_loss, mean_distance = self._guide_loss(params, hops)
        losses = {"proposal_loss": self._proposal_loss(params, hops, key), "guide_loss": guide_loss}
        return losses, {"guide_steps": self.steps * mean_distance}

    def choose(self, params: Params, places: Array, goals: Array, keys: Array) -> Array:
        proposals = jax.vmap(_draw)(keys, *self._mixture(params, places))
        proposals = places[:, None] + reach_of(params) * proposals
        codes = self._codes(params, jnp.concatenate([places[:, None], goals[:, None], proposals], axis=1))
        here, there, proposed = codes[:, 0], codes[:, 1], codes[:, 2:]
        best = jnp.arange(len(places)), _distance(proposed, there[:, None]).argmin(axis=1)
        near = _distance(here, there) < NEAR * _distance(here[:, None], proposed).max(axis=1)
        return jnp.where(near[:, None], goals, proposals[best])

    def _proposal_loss(self, params: Params, hops: Hops, key: Array) -> Array:
        """−log p(y | x + noise). The noise teaches the way back from beside the data's paths."""
        log_reach = params["proposer"]["log_reach"]
        reach = jax.lax.stop_gradient(jnp.exp(log_reach))
        start = hops.start + JITTER * reach * jax.random.normal(key, hops.start.shape)
        log_weights, means, spreads = self._mixture(params, start)
        log_densities = jax.scipy.stats.norm.logpdf(((hops.end - start) / reach)[:, None], means, spreads).sum(axis=-1)
        reach_loss = jnp.mean((log_reach - jnp.log(_reach(hops.start, hops.end))) ** 2)
        return reach_loss - jax.nn.logsumexp(log_weights + log_densities, axis=1).mean()

    def _guide_loss(self, params: Params, hops: Hops) -> tuple[Array, Array]:
        start, end = self._codes(params, jnp.stack([hops.start, hops.end]))
        goals = jnp.stack([jnp.roll(end, shift, axis=0) for shift in range(GOALS_PER_HOP)])
        distances = _distance(start, goals)
        errors = distances - jax.lax.stop_gradient(hops.length + _distance(end, goals))
        return jnp.mean(jnp.where(errors >= 0, EXPECTILE, 1 - EXPECTILE) * errors**2), distances.mean()

    def _mixture(self, params: Params, places: Array) -> tuple[Array, Array, Array]:
        """Over (y − x) / reach: log weights [batch, modes], and means and spreads [batch, modes, goal size]."""
        outputs = jnp.asarray(self.proposer.apply({"params": params["proposer"]["network"]}, _with_waves(places)))
        means, spreads = jnp.split(outputs[:, MODES:].reshape(len(places), -1, self._size), 2, axis=1)
        return jax.nn.log_softmax(outputs[:, :MODES]), means, LEAST_SPREAD + jax.nn.softplus(spreads)

    def _codes(self, params: Params, places: Array) -> Array:
        codes = self.guide.apply({"params": params["guide"]}, _with_waves(places.reshape(-1, self._size)))
        return jnp.asarray(codes).reshape(*places.shape[:-1], CODE_SIZE)


def reach_of(params: Params) -> Array:
    return jnp.exp(params["proposer"]["log_reach"])


def _distance(codes: Array, goal_codes: Array) -> Array:
    return CODE_SCALE * jax.nn.relu(goal_codes - codes).mean(axis=-1)


def _with_waves(places: Array) -> Array:
    """With sin and cos of 2x, 4x and 8x, a small network can tell the two sides of a wall apart."""
    angles = jnp.concatenate([places * 2**octave for octave in range(1, OCTAVES + 1)], axis=1)
    return jnp.concatenate([places, jnp.sin(angles), jnp.cos(angles)], axis=1)


def _reach(start: Array, end: Array) -> Array:
    return jnp.sqrt(((end - start) ** 2).mean(axis=0) + 1e-6)


def _density(places: Array, witnesses: Array) -> Array:
    """A soft count of the witnesses within about 1 of each place. Its floor bounds the weight of a lone one."""
    squares = sum((places[:, column, None] - witnesses[:, column]) ** 2 for column in range(places.shape[1]))
    return (1 / (1 + jnp.asarray(squares) / 2) ** 4).sum(axis=1) + 0.02


def _draw(key: Array, log_weights: Array, means: Array, spreads: Array) -> Array:
    """From one mixture, at evenly spaced quantiles, so that no likely mode is missed."""
    mode_key, noise_key = jax.random.split(key)
    quantiles = (jnp.arange(PROPOSALS) + jax.random.uniform(mode_key)) / PROPOSALS
    modes = (quantiles[:, None] > jnp.cumsum(jnp.exp(log_weights))[:-1]).sum(axis=1)
    return means[modes] + spreads[modes] * jax.random.normal(noise_key, (PROPOSALS, means.shape[1]))
