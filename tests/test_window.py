import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SMALL, write_shards

from transitive_rl.agents.algorithm import build_agent
from transitive_rl.cli.compose import load_config
from transitive_rl.datasets.collection import open_collection
from transitive_rl.datasets.window import Window
from transitive_rl.training.learner import Learner, unit_scale

HERE = jax.numpy.zeros(()).sharding
SIZES = (10, 30, 20, 5, 15)


@pytest.fixture
def shards(tmp_path):
    """A state is (shard + 1, row). No row is marked terminal, so only a shard's end ends a trajectory."""
    for number, rows in enumerate(SIZES):
        states = np.stack([np.full(rows, number + 1), np.arange(rows)], axis=1)
        np.savez(tmp_path / f"{number}.npz", observations=states, actions=states * 0, terminals=np.zeros(rows))
    return open_collection(tmp_path).shards


def residents(dataset):
    return np.asarray(dataset.states)[:: dataset.capacity, 0].astype(int).tolist()


def schedule(shards, steps, seed=0):
    with Window(shards, size=2, interval=3, seeds=[seed], placement=HERE) as window:
        return [residents(window.at(step)) for step in steps]


def test_rotation_is_seeded_fair_and_a_function_of_the_step(shards):
    whole = schedule(shards, range(15))
    assert np.bincount(np.ravel(whole)).tolist() == [0, 6, 6, 6, 6, 6]
    assert [step for step in range(1, 15) if whole[step] != whole[step - 1]] == [3, 6, 9, 12]
    assert schedule(shards, range(10, 15)) == whole[10:]
    assert schedule(shards, range(15), seed=1) != whole


def test_a_small_dataset_is_read_once(shards):
    reads = []

    def load(shard, capacity):
        reads.append(shard)
        return shard.load(capacity)

    with Window(shards, size=5, interval=1, seeds=[0], placement=HERE, load=load) as window:
        assert [residents(window.at(step)) for step in (0, 7)] == [[1, 2, 3, 4, 5]] * 2
    assert len(reads) == 5


def test_batches_weigh_shards_by_size_and_never_touch_padding(shards):
    agent = build_agent(load_config(["policy.goals.future=0", "policy.goals.random=1"]))
    with Window(shards, size=5, interval=1, seeds=[0], placement=HERE) as window:
        batch = agent.sample(window.at(0), unit_scale(2), jax.random.key(0), 40_000)
    assert (batch.i.state[:, 0] == batch.j.state[:, 0]).all()
    shares = [np.bincount(np.int32(states[:, 0])) / 40_000 for states in (batch.i.state, batch.policy_goal)]
    np.testing.assert_allclose(shares, [np.array([0, 9, 29, 19, 4, 14]) / 75, np.array([0, *SIZES]) / 80], atol=0.01)
    assert shares[0][0] == shares[1][0] == 0


def test_unequal_shards_and_call_lengths_share_one_compiled_program(shards):
    config = load_config(SMALL)
    learner = Learner(build_agent(config), config)
    state = jax.device_put(learner.init(unit_scale(2)), HERE)
    with Window(shards, size=2, interval=1, seeds=[0], placement=HERE) as window:
        for step in range(6):
            state, _ = learner.update(state, window.at(step), step, 2 * step + 1)
    assert learner._update._cache_size() == 1


@settings(max_examples=4)
@given(st.lists(st.integers(0, 5), min_size=2, max_size=3), st.lists(st.integers(0, 20), min_size=2, max_size=2))
def test_each_seed_of_a_pack_draws_the_rows_that_it_draws_alone(tmp_path_factory, seeds, steps):
    shards = open_collection(write_shards(tmp_path_factory.mktemp("shards"), (300, 100, 200, 100))).shards
    agent = build_agent(load_config(["policy.goals.future=0.5", "policy.goals.random=0.5"]))

    def drawn(window, step):
        batch = agent.sample(window.at(step, seeds[-1]), unit_scale(2), jax.random.key(step), 64)
        return batch.i.state, batch.j.state, batch.policy_goal, window.first_shard(step, seeds[-1]).states

    windows = (Window(shards, size=2, interval=3, seeds=own, placement=HERE) for own in (seeds, seeds[-1:]))
    with next(windows) as packed, next(windows) as alone:
        for step in steps:
            jax.tree.map(np.testing.assert_array_equal, drawn(packed, step), drawn(alone, step))
