from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pytest
from support import POINTMAZE, read_json, train_tiny

from transitive_rl.agents.actor import Actor, Player
from transitive_rl.agents.algorithm import build_agent
from transitive_rl.agents.checks import unused_settings
from transitive_rl.analysis.labels import group_runs
from transitive_rl.analysis.runs import find_runs
from transitive_rl.cli.compose import load_config
from transitive_rl.cli.evaluate import main as evaluate
from transitive_rl.datasets.shards import index_trajectories
from transitive_rl.evaluation.planning import prepare_planner
from transitive_rl.identity.code import current_code
from transitive_rl.identity.settings import differences, identity
from transitive_rl.policies.planner import Planner, choose_nodes
from transitive_rl.training.learner import unit_scale
from transitive_rl.training.reevaluation import Request
from transitive_rl.training.run_directory import RunDirectory, with_planner


@pytest.mark.parametrize(
    "overrides", [[], ["env=antmaze-large"], ["env=antmaze-large", "env.goals=state"]], ids=["point", "oracle", "state"]
)
def test_the_planner_goes_round_a_gap_that_the_critic_does_not_see(overrides):
    """The data follows three quarters of a circle. The critic knows only straight lines, and the policy walks them."""
    agent = build_agent(load_config(overrides))
    agent.distances = lambda params, states, goals, actions: jnp.linalg.norm(states[:, :2] - goals[:, :2], axis=1)
    angles, spaces = np.linspace(0, 1.5 * np.pi, 600), agent.spaces
    states = np.zeros((600, spaces.state_size), np.float32)
    states[:, :2] = 50 * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    data = index_trajectories(states, np.zeros((600, spaces.action_size), np.float32), np.zeros(600, bool))

    def walk(states, goals):
        gap = goals[:, :2] - states[:, :2]
        return gap / max(1, np.linalg.norm(gap))

    actor, routes = Actor(agent, {}, unit_scale(spaces.state_size)), {}
    planner = Planner(choose_nodes(data, spaces.goal_columns, 1, 1000), actor.distances)
    state, goal, radii = states[:1].copy(), states[-1:, spaces.goal_columns], []
    for time in range(600):
        state[:, :2] += walk(state, planner.waypoints(routes, state, goal, np.array([time])))
        radii.append(np.linalg.norm(state))
    assert np.linalg.norm(state[0, :2] - goal[0, :2]) < 0.01 and min(radii) > 48


def test_the_planners_scores_are_labelled_and_kept_apart(tmp_path, capsys):
    run = train_tiny(tmp_path / "run", "agent=trl_plus", "eval.planner=graph", "eval.episodes=1")
    flat, planned = (read_json(path) for path in (run.episodes_file(20), with_planner(run.episodes_file(20))))
    row, summary = run.read_rows()[-1], run.read_summary()
    assert (flat["planner"], planned["planner"]) == ("none", "graph")
    assert summary["success"] == row["eval/success"] == flat["success"]
    assert summary["planner_success"] == row["planner/success"] == planned["success"]
    assert [group.label for group in group_runs(find_runs([tmp_path]))[0].groups] == ["TRL+", "TRL+ with planner"]

    evaluate([f"run={run.path}", "eval.planner=graph", "eval.workers=2", f"out={tmp_path / 'out.json'}"])
    assert "success with the planner" in capsys.readouterr().out
    assert (tmp_path / "out-rollouts.png").read_bytes() == with_planner(run.picture_file).read_bytes()
    with pytest.raises(SystemExit):
        evaluate([f"run={run.path}", "eval.planner=none", "eval.planner_nodes=50"])
    assert "only eval.planner=graph has nodes" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        evaluate([f"run={run.path}", f"data.path={POINTMAZE.with_stem(POINTMAZE.stem + '-val')}"])
    assert "other data" in capsys.readouterr().err


@pytest.mark.parametrize("overrides", [[], ["policy.subgoal_steps=5"]], ids=["states", "places"])
def test_the_number_of_nodes_reaches_the_planner_and_sets_its_scores_apart(overrides, tmp_path):
    trained, request = load_config(overrides), Request.parse(["eval.planner=graph", "eval.planner_nodes=7"])
    config, usual = request.applied_to(trained), Request.parse(["eval.planner=graph"])
    states = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32)
    make = prepare_planner(config, config.environment.spaces, index_trajectories(states, states, np.zeros(50, bool)))
    planner = make(lambda states, goals, actions: np.linalg.norm(states - goals, axis=1))
    assert len(planner.nodes if overrides else planner._nodes.states) == 7
    record, run = {"unused": unused_settings(trained)}, RunDirectory(tmp_path)
    changed = differences(identity(config, record), identity(usual.applied_to(trained), record))
    assert changed == {"eval.planner_nodes": (7, 1000)}
    assert request.file(run, trained, 1) != usual.file(run, trained, 1)
    # Subgoals had another planner in 0.7.
    assert (current_code(config)["fingerprint"] != current_code(trained)["fingerprint"]) == bool(overrides)


def test_the_planner_steers_the_lower_level_itself():
    agent = build_agent(load_config(["policy.subgoal_steps=5", "network.depth=1"]))
    agent.subgoals.choose = lambda params, places, goals, keys: -goals
    agent.policy = SimpleNamespace(act=lambda params, critic, states, goals, keys: goals)
    actor, planner = Actor(agent, {"policy": {}}, unit_scale(2)), SimpleNamespace(waypoints=lambda *_: np.eye(1, 2))
    inputs = np.zeros((1, 2)), np.ones((1, 2)), np.zeros((1, 3), np.int32)
    assert Player(actor, 1, 0)(*inputs).tolist() == [[-1, -1]]
    assert Player(actor, 1, 0, planner)(*inputs).tolist() == [[1, 0]]
