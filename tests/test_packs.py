import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TINY, assert_same_state, dataset_of, read_json, train_tiny, untimed_rows, write_shards

from transitive_rl.agents.algorithm import build_agent
from transitive_rl.agents.td import TD
from transitive_rl.cli.compose import load_config
from transitive_rl.cli.expand import expand
from transitive_rl.cli.train import main
from transitive_rl.errors import Damaged, Diverged, RunInUse
from transitive_rl.sweeps.packs import plan_packs
from transitive_rl.training.learner import UPDATES, Learner, unit_scale
from transitive_rl.training.member import Member
from transitive_rl.training.numbers import numbers_of
from transitive_rl.training.run_directory import RunDirectory
from transitive_rl.training.stored import load_agent
from transitive_rl.training.train import train_together


def sizes(arguments, accelerated=True, at_once=1, streams=False):
    packs = plan_packs(expand(arguments.split()), accelerated, at_once, lambda _: streams)
    return [len(pack) for pack in packs]


def test_which_runs_share_a_pack():
    assert sizes("experiment=td_n seed=0,1") == [2, 2, 6, 6]
    assert sizes("agent=td agent.n=1,5 agent.expectile=0.5,0.7 policy.alpha=1,2") == [8]
    assert sizes("agent.discount=0.9,0.99 seed=0,1") == sizes("network.width=8,16 seed=0,1") == [2, 2]
    assert sizes("seed=0,1,2 pack=2") == sizes("seed=0,1,2", at_once=2) == [2, 1]
    assert sizes("seed=0,1 pack=1") == [1, 1]


def test_a_cpu_packs_by_default_only_small_runs_that_do_not_stream():
    assert sizes("seed=0,1", accelerated=False) == sizes("seed=0,1 budget=paper pack=2", accelerated=False) == [2]
    assert sizes("seed=0,1 budget=paper", accelerated=False) == [1, 1]
    assert sizes("seed=0,1", accelerated=False, streams=True) == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"), [("pack=2", "add -m"), ("-m pack=0", "pack"), ("-m pack=1,2", "whole sweep")]
)
def test_a_bad_pack_is_refused(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(arguments.split())
    assert message in capsys.readouterr().err


def streamed(folder):
    return [f"data.path={write_shards(folder / 'data')}", "data.window=2", "data.interval=4", "train.log_every=5"]


def test_on_a_cpu_a_packed_run_is_the_run_alone_to_the_last_bit(tmp_path):
    shared = [*streamed(tmp_path), "agent=td", "eval.episodes=1", "train.device=cpu"]
    sweep = [*TINY, *shared, "agent.n=2,9", "seed=0,1", "pack=4", "wandb.mode=offline", f"sweep_dir={tmp_path}"]
    main(["-m", *sweep])
    runs = [job.run for job in expand(sweep)]
    alone = train_tiny(tmp_path / "alone", *shared, "agent.n=9", "seed=1")
    assert_same_state(runs[-1], alone)
    assert untimed_rows(runs[-1]) == untimed_rows(alone)
    assert read_json(runs[-1].episodes_file(20)) == read_json(alone.episodes_file(20))
    assert len({run.read_rows()[-1]["train/loss"] for run in runs}) == 4
    for run in runs:
        (mirror,) = run.path.glob("wandb/offline-*/*.wandb")
        assert run.read_summary()["wandb_id"] in mirror.name and run.read_summary()["pack"] == 4


def train_pack(folder, shared, *each):
    """The runs, and the errors by place."""
    errors = {}
    configs = [load_config([*TINY, *shared, *own.split(), f"run_dir={folder}/{n}"]) for n, own in enumerate(each)]
    train_together([Member(config, lambda e, n=n: errors.update({n: e})) for n, config in enumerate(configs)])
    return [RunDirectory.of(config) for config in configs], errors


def distance_between(first, second):
    gaps = jax.tree.map(lambda a, b: np.abs(a - b).max(), *(load_agent(run).state[:2] for run in (first, second)))
    return max(jax.tree.leaves(gaps))


def test_a_stacked_pack_takes_in_a_resumed_run_and_drops_a_diverged_one(tmp_path, monkeypatch):
    monkeypatch.setattr("transitive_rl.training.loop.stacks", lambda _: True)  # As on a GPU.
    stacked, update = [], Learner.update_stacked
    monkeypatch.setattr(Learner, "update_stacked", lambda *a: stacked.append(len(a[5]["seed"])) or update(*a))
    shared = [*streamed(tmp_path), "agent=td", "train.precision=float32"]
    other = "seed=1 agent.n=9 agent.expectile=0.8 agent.lam=0.5 agent.tau=0.3 policy.alpha=3 train.learning_rate=2e-3"
    train_tiny(tmp_path / "2", *shared, "seed=2", "train.steps=10")

    runs, errors = train_pack(tmp_path, shared, "train.learning_rate=1e30", other, "seed=2")

    assert list(errors) == [0] and isinstance(errors[0], Diverged) and set(stacked) == {2}
    assert [run.read_summary()["status"] for run in runs] == ["failed", "finished", "finished"]
    for run, own in [(runs[1], other), (runs[2], "seed=2")]:
        alone = train_tiny(run.path.with_suffix(".alone"), *shared, *own.split())
        assert distance_between(run, alone) < 1e-4
        assert untimed_rows(run) == [pytest.approx(row, rel=1e-3) for row in untimed_rows(alone)]


def test_a_run_that_cannot_start_stops_no_other_of_its_pack(tmp_path):
    damaged = train_tiny(tmp_path / "0", "train.steps=10")
    (damaged.checkpoints / "10/state.npz").write_bytes(b"")
    with RunDirectory(tmp_path / "1").lock():
        runs, errors = train_pack(tmp_path, [], "seed=0", "seed=1", "seed=2")
    assert {n: type(error) for n, error in errors.items()} == {0: Damaged, 1: RunInUse}
    assert [runs[n].read_summary()["step"] for n in (0, 2)] == [10, 20]


def test_a_pack_that_does_not_fit_in_memory_is_split(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("transitive_rl.training.setup.bytes_for_a_run", lambda *_: 1e9)
    monkeypatch.setattr("transitive_rl.training.setup.memory_of", lambda _: 1e10)
    runs, errors = train_pack(tmp_path, [], "seed=0", "seed=1", "seed=2")
    assert not errors and [run.read_summary()["pack"] for run in runs] == [2, 2, None]
    assert "Memory holds a pack of 2" in capsys.readouterr().err


class Branching(TD):
    def target(self, leg, i, k, j):
        return super().target(leg, i, k, j) * (0.5 if self.config.expectile > 0.6 else 1)


class Seeded(TD):
    def __init__(self, config, spaces):
        super().__init__(config, spaces)
        self.luck = np.random.default_rng(config.seed).random()


class Plain(TD):
    pass


@pytest.mark.parametrize(("name", "traced"), [("Plain", "agent.n"), ("Branching", "seed"), ("Seeded", None)])
def test_outside_code_gets_the_constants_that_it_needs(name, traced):
    config = load_config([*TINY, "agent=td", f"agent.implementation={__name__}:{name}"])
    keys = Learner(build_agent(config), config).traced
    assert (traced in keys if traced else not keys) and ("agent.expectile" in keys) == (name == "Plain")


def test_runs_that_need_other_constants_are_not_packed(tmp_path):
    shared = ["agent=td", f"agent.implementation={__name__}:Branching"]
    runs, _ = train_pack(tmp_path, shared, "agent.expectile=0.5", "agent.expectile=0.7", "agent.expectile=0.5 seed=1")
    assert [run.read_summary()["pack"] for run in runs] == [2, None, 2]
    means = [run.read_rows()[-1]["train/target_mean"] for run in runs]
    assert means[1] < 0.7 * means[0]


def learner_of(*overrides):
    config = load_config([*TINY, *overrides])
    return Learner(build_agent(config), config), numbers_of(config)


DATA = [40, 3, 25], np.random.default_rng(0).normal(size=(68, 2)), 2


def test_all_n_and_seeds_have_one_program():
    def program(*overrides):
        learner, numbers = learner_of("agent=td", *overrides)
        return learner._update.lower(numbers, learner.state_shapes(), dataset_of(*DATA), 0, 1).as_text()

    assert program("agent.n=1") == program("agent.n=100", "seed=7", "agent.lam=1", "train.learning_rate=0.1")


@pytest.fixture(scope="module", params=["td", "nstep"])
def n_step_learner(request):
    return learner_of(f"agent={request.param}")[0]


@settings(max_examples=3)
@given(n=st.sampled_from([1, 7, 2**31 - 1]))
def test_a_traced_n_draws_the_batch_of_a_constant_one(n_step_learner, n):
    constant, numbers = learner_of(f"agent={n_step_learner.agent.config.name}", f"agent.n={n}", "seed=3")
    inputs = dataset_of(*DATA), unit_scale(2), UPDATES, 5
    batches = n_step_learner._sample(numbers, *inputs)[0], constant._constant.draw_batch(*inputs)[0]
    jax.tree.map(np.testing.assert_array_equal, *batches)
    assert (batches[0].k.row >= batches[0].i.row).all()
