"""Using a trained agent: from Python, with other acting settings, and as the start of another run."""

import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import yaml
from support import DATA, POINTMAZE, TINY, assert_same_state, read_json, train_tiny

import transitive_rl
from transitive_rl import UserError, load_agent, load_config, load_results
from transitive_rl.agents.actor import Actor, Player
from transitive_rl.agents.bc import BC
from transitive_rl.cli.evaluate import main as evaluate
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator
from transitive_rl.training.learner import unit_scale
from transitive_rl.training.run_directory import RunDirectory

FLOW = ["policy.kind=rejection", "policy.samples=4", "policy.chunk=3", "train.device=cpu"]
FROZEN = ["train.init_parts=critic", "train.freeze_critic=true"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return train_tiny(tmp_path_factory.mktemp("source"), *FLOW)


def assert_equal(first, second):
    jax.tree.map(np.testing.assert_array_equal, first, second)


def test_a_plain_loop_plays_what_the_evaluator_does(tmp_path):
    """With chunks and the planner. A Gaussian needs no random key, so the episodes must agree step by step."""
    stored = load_agent(train_tiny(tmp_path, "policy.chunk=3", "train.precision=float32"))
    settings = stored.config.eval.model_copy(update={"episodes": 1, "planner": "graph"})
    traces, policy = stored.evaluate(settings).traces, stored.policy(planner=True)
    simulator = OGBenchSimulator(stored.config.environment.task)
    for task in (1, 2):
        state, goal = simulator.reset(0, task, 0)
        policy.reset()
        for expected in traces[task, 0].actions[:50]:
            np.testing.assert_allclose(policy(state, goal), expected, atol=1e-5)
            state = simulator.step(expected).state


def test_a_policy_repeats_for_its_seed_and_restarts_the_rows_that_are_reset(source):
    stored, states, goal = load_agent(source), np.array([[0.0, 0], [4, 4]]), [20, 20]
    first, again, other = (stored.policy(seed)(states, goal) for seed in (0, 0, 1))
    assert first.shape == (2, 2) and (first == again).all() and (first != other).any()
    steady, restarted = stored.policy(), stored.policy()
    for policy in (steady, restarted):
        policy(states, goal)
    restarted.reset([False, True])
    assert (steady(states, goal) == restarted(states, goal)).all(axis=1).tolist() == [True, False]


def test_distances_are_the_same_for_one_row_or_many(source):
    stored, (states, goals) = load_agent(source), np.random.default_rng(0).uniform(0, 20, (2, 1030, 2))
    many = stored.distance(states, goals)
    assert many.shape == (1030,) and isinstance(one := stored.distance(states[-1], goals[-1]), float)
    assert one == pytest.approx(many[-1], rel=0.02) and stored.value(states[-1], goals[-1]) == pytest.approx(0.99**one)
    # By hand, from the scale and the critic's logits.
    (mean, spread), action = stored.state.scale, np.full((1, 6), 0.5, np.float32)
    logits = stored.agent.logits(stored.state.params, (states[:1] - mean) / spread, (goals[:1] - mean) / spread, action)
    expected = np.log(jax.nn.sigmoid(logits)).mean() / np.log(0.99)
    assert stored.distance(states[0], goals[0], action[0]) == pytest.approx(expected, rel=1e-3)
    for arguments, message in [((states[:, :1], goals), r"shape \(2,\) or"), ((states[:3], goals[:2]), "2 and 3 rows")]:
        with pytest.raises(UserError, match=message):
            stored.distance(*arguments)


class Counting(BC):
    """Its action is the number of decisions in the episode so far."""

    def initial_memory(self, rows):
        return {"decisions": jnp.zeros((rows, 1))}

    def act(self, params, memory, states, goals, keys):
        return jnp.tile(memory["decisions"], 4), {"decisions": memory["decisions"] + 1}


def test_an_agents_memory_lasts_for_an_episode():
    config = load_config(["agent=bc", "policy.chunk=2"])
    player = Player(Actor(Counting(config, config.environment.spaces), {}, unit_scale(2)), 2, 0)
    for clock in range(9):
        times = np.array([clock, clock % 5])
        assert player(*np.zeros((2, 2, 2)), np.stack([times] * 3, axis=1))[:, 0].tolist() == (times // 2).tolist()


def test_evaluate_takes_acting_settings(source, tmp_path):
    run = RunDirectory(shutil.copytree(source.path, tmp_path / "run"))
    evaluate([f"run={run.path}", "eval.episodes=1", "policy.samples=1", "policy.flow_steps=2"])
    (file,) = run.evaluations.glob("*-samples1-flow_steps2.json")
    assert read_json(file)["acting"] == {"policy.samples": 1, "policy.flow_steps": 2}
    actions = [load_agent(run, acting=acting).policy()([0, 0], [9, 9]) for acting in ({}, {"policy.samples": 200})]
    assert (actions[0] != actions[1]).any()


def test_a_new_policy_on_a_frozen_critic(source, tmp_path):
    settings = ["policy.kind=awr", "policy.chunk=3", "train.device=cpu", f"train.init_from={source.path}", *FROZEN]
    run = train_tiny(tmp_path / "run", *settings)
    old, new = load_agent(source).state, load_agent(run).state
    assert_equal(*((state.params["critic"], state.target_params, state.scale) for state in (old, new)))
    assert "train/policy_loss" in run.read_rows()[-1] and "train/value_loss" not in run.read_rows()[-1]

    # It goes on without its origin, and ends where an unbroken run does.
    copy = f"train.init_from={shutil.copytree(source.path, tmp_path / 'copy')}"
    train_tiny(tmp_path / "broken", *settings, copy, "train.steps=7")
    shutil.rmtree(tmp_path / "copy")
    assert_same_state(run, train_tiny(tmp_path / "broken", *settings, copy))
    assert "train.init_from=TRL #" in load_results(run, source)["method"].min()


def test_a_whole_agent_starts_where_its_origin_ended(source, tmp_path):
    start = [*FLOW, f"train.init_from={source.path}", "train.learning_rate=1e-9", "seed=5"]
    run = train_tiny(tmp_path / "run", *start)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), *(load_agent(r).state.params for r in (source, run))
    )
    other = train_tiny(tmp_path / "other", *FLOW, "seed=1")
    for changed, message in [(other.path, "started from seed 0 of TRL #"), ("null", "train.init_from=TRL #")]:
        with pytest.raises(UserError, match=message):
            train_tiny(run.path, *start, f"train.init_from={changed}")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["policy.chunk=3"], "add train.init_parts=critic"),
        ([*FLOW, "network.standardize=false"], r"network.standardize=True \(not False\)"),
        ([*FLOW, *FROZEN, "agent=mc"], r"agent.name=trl \(not mc\)"),
        ([*FLOW, "agent=iql"], "no `value` of the shape"),
        ([*FLOW, "env=antmaze-large", "budget=laptop"], "other observations"),
    ],
)
def test_an_origin_that_does_not_fit_is_refused(overrides, message, source, tmp_path):
    with pytest.raises(UserError, match=message):
        train_tiny(tmp_path / "run", f"train.init_from={source.path}", *overrides)
    assert not (tmp_path / "run").exists()


def test_results_have_a_row_for_each_run(tmp_path):
    run = transitive_rl.train([*TINY, "agent=td", "agent.n=7", f"sweep_dir={tmp_path}"], "seed=3")
    frame = load_results(run, DATA / "run-format-2").set_index("seed")
    assert frame.loc[3, ["agent.n", "status", "data.path"]].tolist() == [7, "finished", str(POINTMAZE)]
    assert np.isnan(frame.loc[3, "score"]) and frame.loc[0, "score"] == 0 and frame.loc[3, "method"].startswith("TD-7")


def test_trl_plus_from_before_it_had_a_choice_of_split_splits_uniformly(tmp_path):
    run = RunDirectory(shutil.copytree(DATA / "run-format-1", tmp_path / "run"))
    values = yaml.safe_load(run.config_file.read_text())
    values["agent"]["implementation"] = "transitive_rl.agents.trl_plus:TRLPlus"
    run.config_file.write_text(yaml.safe_dump(values))
    assert load_agent(run).agent.options.split == "uniform"
