import math
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import dataset_of, read_json, rows, train_tiny, zeros_like_params

from transitive_rl.agents.actor import Actor, Player
from transitive_rl.agents.algorithm import build_agent
from transitive_rl.agents.batches import Batch
from transitive_rl.agents.dqc import ChunkBatch
from transitive_rl.agents.two_levels import TwoLevelBatch
from transitive_rl.cli.compose import compose_config, load_config
from transitive_rl.cli.evaluate import main as evaluate
from transitive_rl.datasets.shards import index_trajectories
from transitive_rl.datasets.window import to_device
from transitive_rl.envs.spaces import Spaces
from transitive_rl.networks.quasimetric import interval_distance
from transitive_rl.training.learner import Learner, input_scale, unit_scale


def logit(value):
    return math.log(value / (1 - value))


def softplus(value):
    return math.log1p(math.exp(value))


def blank(*overrides):
    """An agent with γ = 1/2, and parameters of zero, with which a network's output is its last bias."""
    agent = build_agent(compose_config([*overrides, "agent.discount=0.5", "network.width=8", "network.depth=1"]))
    return agent, *zeros_like_params(agent)


def set_members(network, *outputs):
    for member, output in enumerate(outputs):
        network[f"member_{member}"]["output"]["bias"][:] = output


def test_gaussian_cloning_worked_by_hand():
    agent, params, _ = blank("agent=bc")
    params["policy"]["output"]["bias"][:] = 0.5, 0
    i = rows(0, 0)._replace(action=jnp.array([[0.5, 1], [-0.5, 1]]))
    loss, _ = agent.loss(params, {}, Batch(i, i, i, i.goal), jax.random.key(0))
    assert loss == pytest.approx((1 + 2) / 4 + math.log(2 * math.pi))


def test_flow_cloning_worked_by_hand():
    """With v = 1/4 and a = 3/4, the error is x₀ − 1/2, and its mean square is 1 + 1/4."""
    agent, params, _ = blank("agent=bc", "policy.kind=rejection")
    params["policy"]["output"]["bias"][:] = 0.25
    i = rows(*[0] * 10)._replace(state=jnp.zeros((50_000, 2)), action=jnp.full((50_000, 2), 0.75))
    assert agent.loss(params, {}, Batch(i, i, i, i.state), jax.random.key(0))[0] == pytest.approx(1.25, abs=0.02)


@pytest.mark.parametrize(
    ("k", "targets"),
    # The goals are the current row, the next, and an earlier one. V = −1.5.
    [(6, [0, -1.75, -1.75]), (7, [0, -1, -1.5 - 1.5 / 4])],
    ids=["single actions", "chunks of two"],
)
def test_iql_worked_by_hand(k, targets):
    agent, params, slow = blank("agent=iql")
    params["value"]["output"]["bias"][:] = -1.5
    set_members(params["critic"], -1, -2)
    batch = Batch(rows(5, 5, 5), rows(k, k, k), rows(5, 6, 2), None)
    for lowest, weight in [(-0.5, 0.9), (-2.5, 0.1)]:
        set_members(slow["critic"], 0, lowest)
        losses, _ = agent.value_losses(params, slow, batch)
        assert losses["state_value_loss"] == pytest.approx(weight)
    assert losses["value_loss"] == pytest.approx(np.mean((np.array([[-1], [-2]]) - targets) ** 2))
    # The mean Q, −1.5, is two steps' reward.
    assert agent.distances(params, *batch.i[1:4]) == pytest.approx(2)


def test_nstep_worked_by_hand():
    agent, params, slow = blank("agent=nstep", "agent.n=3", "agent.quantile=0.7")
    params["value"]["output"]["bias"][:] = logit(0.4)
    set_members(params["critic"], 1, 1)
    # The current row, two ahead, three ahead, and an earlier row.
    batch, targets = Batch(rows(5, 5, 5, 5), rows(8, 8, 8, 8), rows(5, 7, 8, 2), None), [1, 1 / 4, 0.4 / 8, 0.4 / 8]
    for members, expected in [((0.4, 0.8), 0.7 * 2 * logit(0.6)), ((0.1, 0.3), 0.3 * (logit(0.4) - logit(0.2)))]:
        set_members(slow["critic"], *map(logit, members))
        losses, _ = agent.value_losses(params, slow, batch)
        assert losses["state_value_loss"] == pytest.approx(expected, rel=1e-5)
    assert losses["value_loss"] == pytest.approx(softplus(1) - np.mean(targets))
    set_members(params["critic"], -3, 1)
    assert agent.scores(params, *batch.i[1:4]).tolist() == [[-1] * 4]


def test_dqc_worked_by_hand():
    agent, params, slow = blank("agent=dqc", "agent.n=3", "agent.quantile=0.9", "agent.reduce=min")
    params["value"]["output"]["bias"][:] = logit(0.4)
    set_members(params["long_critic"], 1, -1)
    set_members(params["critic"], 0.5, 0.5)
    set_members(slow["critic"], logit(0.8), logit(0.6))
    # The goals are the current row, two ahead, three ahead, and an earlier row.
    batch = ChunkBatch(rows(5, 5, 5, 5), rows(8, 8, 8, 8), rows(5, 7, 8, 2), None, jnp.zeros((4, 6)))
    losses, _ = agent.value_losses(params, slow, batch)
    assert losses["value_loss"] == pytest.approx((softplus(1) + softplus(-1)) / 2)  # The terms ∓y cancel.
    above, below = (softplus(0.5) - 0.5 / (1 + math.exp(-long)) for long in (1, -1))
    assert losses["distill_loss"] == pytest.approx((0.8 * above + 0.2 * below) / 2)
    assert losses["state_value_loss"] == pytest.approx(0.9 * 2 * logit(0.6), rel=1e-5)
    set_members(params["long_critic"], 1, 1)
    gradients, losses = jax.grad(
        lambda params: ((losses := agent.value_losses(params, slow, batch)[0])["distill_loss"], losses), has_aux=True
    )(params)
    assert losses["value_loss"] == pytest.approx(softplus(1) - np.mean([1, 1 / 4, 0.4 / 8, 0.4 / 8]))
    assert not any(map(np.any, jax.tree.leaves(gradients["long_critic"])))


@pytest.mark.parametrize(("reduce", "slow_q"), [("min", 0.2), ("mean", 0.5)])
def test_sharsa_worked_by_hand(reduce, slow_q):
    agent, params, _ = blank("agent=sharsa", "agent.subgoal_steps=3", f"agent.reduce={reduce}")
    params["value"]["output"]["bias"][:] = logit(0.4)
    # Both members' logit is the x of the subgoal. The first goal comes before row k, so it is its own subgoal.
    slow = jnp.array([[logit(0.2)] * 2, [logit(0.8)] * 2])
    agent.logits = lambda own, states, goals, subgoals: jnp.stack([subgoals[:, 0]] * 2) if own else slow
    k, j = rows(8, 8)._replace(goal=jnp.full((2, 2), 2.0)), rows(7, 2)._replace(goal=jnp.full((2, 2), -1.0))
    losses, _ = agent.value_losses(params, {}, TwoLevelBatch(rows(5, 5), k, j, None, None, None))
    assert losses["value_loss"] == pytest.approx(softplus(-1) + 1 / 4 + softplus(2) - 2 * 0.4 / 8)
    assert losses["state_value_loss"] == pytest.approx(-slow_q * math.log(0.4) - (1 - slow_q) * math.log(0.6))


def test_ivl_worked_by_hand():
    agent, params, slow = blank("agent=ivl")
    set_members(params["critic"], -1, -2)
    set_members(slow["critic"], -1, -3)
    i = rows(5, 5)._replace(action=jnp.array([[1.0, 0], [0, 0]]))
    # The targets are 0 and 0 for the first goal, above the mean V̄ of −2; and −1.5 and −2.5 for the second.
    batch = Batch(i, rows(6, 6)._replace(state=jnp.array([[0.5, 0], [-0.1, 0]])), rows(5, 9), i.goal)
    expected = (0.9 * (1**2 + 2**2) + 0.1 * (0.5**2 + 0.5**2)) / 2
    assert agent.value_losses(params, slow, batch)[0]["value_loss"] == pytest.approx(expected)
    agent.values = lambda params, states, goals: states[None, :, 0]  # With β = 10, the weights are 100 and 1/e.
    constant = math.log(2 * math.pi)
    expected = (100 * (0.5 + constant) + math.exp(-1) * constant) / 2
    assert agent.policy_losses(params, batch, None)[0]["policy_loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("env", "sharsa", "dqc"),
    [
        ("env=humanoidmaze-giant", (50, "mean", 0, False), (0.5, 0.8, "mean", 1)),
        ("env=puzzle-4x5", (25, "min", 0.5, True), (0.9, 0.5, "mean", 5)),
        ("env.name=cube-octuple-play-oraclerep-v0", (50, "min", 0, True), (0.93, 0.5, "min", 5)),
    ],
)
def test_sharsa_and_dqc_have_their_published_settings(env, sharsa, dqc):
    config = load_config([env, "agent=sharsa"])
    goals = config.policy.goals
    assert (config.agent.subgoal_steps, config.agent.reduce, goals.random, goals.geometric) == sharsa
    config = load_config([env, "agent=dqc"])
    assert (config.agent.quantile, config.agent.expectile, config.agent.reduce, config.policy.chunk) == dqc


def test_hiql_worked_by_hand():
    agent, params, slow = blank("agent=hiql", "policy.beta=2", "agent.high_beta=10", "agent.code_size=4")
    set_members(params["critic"]["values"], -1, -2)
    set_members(slow["critic"]["values"], -1, -3)
    i = rows(5, 5)._replace(action=jnp.array([[1.0, 0], [0, 0]]))
    # The first goal is the current row, so both targets are 0, and above the mean V̄ of −2. The second's are −1.5 and
    # −2.5, and the lower one is below it.
    batch = TwoLevelBatch(i, rows(6, 6), rows(5, 9), i.goal, i.goal, rows(8, 8))
    expected = (0.7 * (1**2 + 2**2) + 0.3 * (0.5**2 + 0.5**2)) / 2
    assert agent.value_losses(params, slow, batch)[0]["value_loss"] == pytest.approx(expected)

    # Now a state's value is its x, and every code is (2, 0, 0, 0). Both policies output 0.
    agent.values = lambda params, states, goals: states[None, :, 0]
    params["critic"]["encoder"]["output"]["bias"][0] = 7
    k, subgoal = (later._replace(state=jnp.array([[0.5, 0], [-0.1, 0]])) for later in (batch.k, batch.subgoal))
    losses, _ = agent.policy_losses(params, batch._replace(k=k, subgoal=subgoal), None)
    constant = math.log(2 * math.pi)
    assert losses["policy_loss"] == pytest.approx((math.exp(1) * (0.5 + constant) + math.exp(-0.2) * constant) / 2)
    assert losses["high_policy_loss"] == pytest.approx((100 + math.exp(-1)) * (2 + 2 * constant) / 2, rel=1e-5)


@pytest.mark.parametrize("frame", [(), (1, 1, 2)])
def test_only_on_frames_does_hiqls_low_policy_train_the_code(frame):
    agent, params, slow = blank("agent=hiql")
    agent.spaces, agent.values = replace(agent.spaces, frame=frame), lambda *_: jnp.zeros((2, 1))
    agent.code = lambda params, *_: jnp.ones((1, 10)) * params["critic"]["encoder"]["output"]["bias"]
    vars(agent.policy)["outputs"] = lambda params, states, code: code[:, :2] + params["output"]["bias"]
    i = rows(5)._replace(action=jnp.array([[1.0, 0]]))
    gradients, _ = jax.grad(agent.loss, has_aux=True)(params, slow, TwoLevelBatch(i, i, i, i.goal, i.goal, i), None)
    assert gradients["critic"]["encoder"]["output"]["bias"][0] == (-1 if frame else 0)
    assert gradients["policy"]["output"]["bias"].tolist() == [-1, 0]


def test_hiqls_subgoal_is_some_steps_ahead_or_the_goal_if_that_comes_first():
    config = load_config(["agent=hiql", "agent.subgoal_steps=4", "policy.goals.future=0.5", "policy.goals.random=0.5"])
    batch = build_agent(config, Spaces(1, 1, (0,))).sample(dataset_of([9, 9]), unit_scale(1), jax.random.key(0), 500)
    columns = batch.i.row, batch.k.row, batch.low_goal[:, 0], batch.high_goal[:, 0], batch.subgoal.row
    for i, k, low, goal, subgoal in np.transpose(columns):
        ahead = min(i + 4, 8 if i < 9 else 17)
        assert (k, low, subgoal) == (i + 1, ahead, goal if i < goal < ahead else ahead)


@pytest.mark.parametrize(
    ("name", "steps", "beta"),
    [("humanoidmaze-large-stitch", 100, 3), ("puzzle-4x4-play", 10, 3), ("antmaze-large-explore", 25, 10)],
)
def test_hiql_has_ogbenchs_settings(name, steps, beta):
    config = load_config([f"env.name={name}", "agent=hiql"])
    agent = config.agent
    assert (agent.subgoal_steps, agent.high_beta, config.policy.beta) == (steps, beta, beta)
    assert (agent.expectile, agent.code_size, *agent.goals.model_dump().values()) == (0.7, 10, 0.2, 0.5, 0.3, True)


def test_crl_worked_by_hand():
    agent, params, _ = blank("agent=crl")
    set_members(params["critic"], 1, 1)
    set_members(params["goal_encoder"], 0.5, 0.5)
    batch = Batch(rows(0, 1, 2), None, rows(3, 4, 5), None)
    # Every logit is 8 · 0.5 / √8, and a third of the pairs are positive.
    assert agent.value_losses(params, {}, batch)[0]["value_loss"] == pytest.approx(softplus(2**0.5) - 2**0.5 / 3)
    # The logits are now [[2, 0, 1], [0, 0, 0], [−2, 0, −1]].
    agent._codes = lambda *_: [(jnp.array([[1.0], [0], [-1]]), jnp.array([[2.0], [0], [1]]))]
    expected = (sum(map(softplus, [2, 0, 1, 0, 0, 0, -2, 0, -1])) - (2 + 0 - 1)) / 9
    assert agent.value_losses(params, {}, batch)[0]["value_loss"] == pytest.approx(expected)


@pytest.mark.parametrize(("env", "expected"), [("pointmaze-medium", 5), ("antmaze-large", 2)])
def test_crl_reads_a_distance_from_the_drop_in_its_logit(env, expected):
    """The logit is log(γ^|x_g − x_s| / p(g)), with p(g) = γ^(0.6·x_g). Only the goal's own logit cancels p(g)."""
    agent, params, _ = blank("agent=crl", f"env={env}")
    agent.logits = lambda _, s, g, a: math.log(0.5) * (jnp.abs(g - s[:, :2]) - 0.6 * g)[None, :, 0]
    states = jnp.zeros((1, agent.spaces.state_size))
    assert agent.distances(params, states, jnp.array([[5.0, 0]]), None) == pytest.approx(expected)


def test_qrl_worked_by_hand():
    agent, params, _ = blank("agent=qrl")
    # A state's code is its x in all 8 dimensions, so d(u, v) = max(x_v − x_u, 0). The model adds 1.
    agent._apply = lambda network, first, *action: jnp.ones((2, 8)) if action else jnp.tile(first[:, :1], 8)
    params["log_multiplier"] = jnp.log(3.0)

    def at(row, *xs):
        return rows(row, row)._replace(state=jnp.array([[x, 0.0] for x in xs]))

    batch = Batch(at(0, 0, 0), at(1, 3, 0.5), at(9, 500, -7), None)
    losses, _ = jax.jit(agent.value_losses)(params, {}, batch)
    assert losses["value_loss"] == pytest.approx(50 * (softplus(0) + softplus(5)) + 3 * (2**2 + 0) / 2)
    assert losses["multiplier_loss"] == pytest.approx(3 * (0.05 - 2))
    assert losses["model_loss"] == pytest.approx((2 + 0.5) / 4)
    assert agent.logits(params, batch.i.state, batch.j.state, batch.i.action).tolist() == [[-499, 0]]
    gradients = jax.jit(jax.grad(lambda params: sum(agent.value_losses(params, {}, batch)[0].values())))(params)
    assert gradients["log_multiplier"] == pytest.approx(3 * (0.05 - 2))  # It grows while steps are too long.


@given(st.lists(st.lists(st.integers(-6, 6), min_size=16, max_size=16), min_size=3, max_size=3))
def test_the_interval_distance_counts_covered_cells_and_is_a_quasimetric(points):
    """Whole numbers, so that intervals often tie, touch and vanish."""
    x, y, _ = points
    lengths = [len({cell for m in range(c, c + 8) for cell in range(x[m], y[m])}) for c in (0, 8)]
    points = np.float32(points)
    xy, yz, xz, xx = jax.jit(interval_distance)(points[[0, 1, 0, 0]], points[[1, 2, 2, 0]], 0.25)
    assert xy == 0.25 * np.mean(lengths) + 0.75 * max(lengths) and xx == 0 and xz <= xy + yz


@pytest.mark.parametrize(
    "overrides",
    [
        "agent=bc",
        "agent=bc policy.kind=rejection",
        "agent=iql",
        "agent=crl",
        "agent=qrl",
        "agent=qrl env.goals=state",
        "agent=nstep agent.n=2",
        "agent=dqc agent.n=3",
        "agent=ivl",
        "agent=sharsa agent.subgoal_steps=1",
        "agent=hiql agent.subgoal_steps=2",
        "agent=trl_plus network=quasimetric policy.kind=awr",
        "agent=trl_plus network=residual",
        "agent=trl_plus policy.chunk=2 policy.kind=rejection policy.sees_goal=false network.goal_gaps=true",
    ],
)
def test_it_learns_to_head_for_the_goal(overrides):
    """On a line, from random walks. With a critic the policy's goals are random too, so cloning teaches it nothing."""
    if "=bc" not in overrides:
        overrides += " policy.goals.future=0 policy.goals.random=1 policy.alpha=0.3"
    small = "network.depth=2 network.width=32 train.batch_size=128 train.learning_rate=3e-3 agent.discount=0.8"
    config, random = compose_config([*overrides.split(), *small.split(), "agent.tau=0.1"]), np.random.default_rng(0)
    actions, places = random.uniform(-1, 1, (20_000, 1)), [0.0]
    for action in actions[:-1, 0]:
        places.append(np.clip(places[-1] + 2 * action, 0, 5))
    states = np.float32([places, np.zeros(len(places))]).T  # The second column makes oracle goals differ from states.
    dataset = to_device(index_trajectories(states, np.float32(actions), np.arange(len(states)) % 100 == 99))
    agent = build_agent(config, Spaces(2, 1, (0,) if config.env.goals == "oracle" else (0, 1)))
    learner = Learner(agent, config)
    state = learner.init(input_scale(dataset, standardize=True))
    for step in range(0, 700, 100):
        state, _ = learner.update(state, dataset, step, step + 100)

    pairs = np.float32([[(x, 0), (goal, 0)] for x in range(6) for goal in range(6) if abs(goal - x) in (2, 3)] * 20)
    here, goals = pairs[:, 0], pairs[:, 1, list(agent.spaces.goal_columns)]
    chosen = Player(Actor(agent, state.params, state.scale), len(here), 0)(
        here, goals, np.int32([[0, n, 0] for n in range(len(here))])
    )
    right = np.mean(np.sign(chosen[:, 0]) == np.sign(goals - here[:, :1])[:, 0])
    # A single sample of the flow is nearly as aimless as the data.
    assert right > (0.55 if overrides == "agent=bc policy.kind=rejection" else 0.9)


@pytest.mark.parametrize(
    ("env", "alphas"),
    [
        ("env=pointmaze-large", (0.003, 0.03, 0.0003)),
        ("env=humanoidmaze-medium", (0.1, 0.1, 0.001)),
        ("env=humanoidmaze-giant", (0.3, 0.3, 0.001)),
        ("env=puzzle-3x3", (1, 3, 0.3)),
        ("env=puzzle-4x6", (1, 1, 0.3)),
        ("env.name=antmaze-giant-stitch-v0", (0.3, 0.1, 0.003)),
    ],
)
def test_the_task_chooses_the_published_alpha(env, alphas):
    policies = [load_config([env, f"agent={agent}"]).policy for agent in ("iql", "crl", "qrl")]
    assert [(policy.kind, policy.alpha) for policy in policies] == [("ddpgbc", alpha) for alpha in alphas]


@pytest.mark.parametrize(("env", "quantile"), [("humanoidmaze-giant", 0.5), ("puzzle-4x5", 0.7), ("puzzle-4x6", 0.7)])
def test_nstep_has_its_published_settings(env, quantile):
    config = load_config([f"env={env}", "agent=nstep"])
    agent, policy = config.agent, config.policy
    assert (agent.n, agent.quantile, agent.discount, config.train.batch_size) == (25, quantile, 0.999, 4096)
    assert tuple(agent.goals.model_dump().values()) == (0.2, 0.5, 0.3, False)
    assert (policy.kind, policy.sees_goal, policy.samples, config.network.width) == ("rejection", False, 32, 1024)


def test_cloning_trains_and_evaluates_without_values(tmp_path, capsys):
    run = train_tiny(tmp_path, "agent=bc", "eval.episodes=1")
    evaluate([f"run={tmp_path}", f"out={tmp_path}/again.json"])
    assert read_json(tmp_path / "again.json")["episodes"] == read_json(run.episodes_file(20))["episodes"]
    with pytest.raises(SystemExit):
        evaluate([f"run={tmp_path}", "eval.planner=graph"])
    assert "no values to plan with" in capsys.readouterr().err


def test_qrl_with_chunks_survives_a_checkpoint_and_plans(tmp_path):
    run = train_tiny(tmp_path, "agent=qrl", "policy.chunk=3", "eval.episodes=1")
    evaluate([f"run={tmp_path}", "eval.planner=graph", f"out={tmp_path}/planned.json"])
    assert read_json(tmp_path / "planned.json")["planner"] == "graph" and "values/distance_error" in run.read_rows()[-1]
