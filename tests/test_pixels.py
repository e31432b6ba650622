"""Frames: the encoder, crops, learning, streaming and powderworld."""

import os
from functools import partial
from pathlib import Path

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers
from support import SMALL, arrays_of, dataset_of

from transitive_rl import load_agent, load_config, train
from transitive_rl.agents.actor import Actor, Player
from transitive_rl.agents.algorithm import build_agent
from transitive_rl.cli.compose import compose_config
from transitive_rl.cli.data import main as data_command
from transitive_rl.cli.train import main as train_command
from transitive_rl.datasets.crops import cropped
from transitive_rl.datasets.shards import index_trajectories
from transitive_rl.datasets.sources import obtain
from transitive_rl.datasets.window import to_device
from transitive_rl.envs.ogbench.arm_player import ArmPlayer
from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.envs.ogbench.physics import _thin_floor_lines
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator
from transitive_rl.envs.ogbench.survey import require_renderer
from transitive_rl.envs.spaces import Spaces
from transitive_rl.envs.workers import Workers
from transitive_rl.errors import UserError
from transitive_rl.networks.image_kernels import max_pool
from transitive_rl.networks.impala import Impala
from transitive_rl.policies.awr import AWR
from transitive_rl.policies.distributions import Categorical
from transitive_rl.training.learner import Learner, unit_scale
from transitive_rl.training.setup import Setup
from transitive_rl.walkers.collector import LeggedCollector
from transitive_rl.walkers.files import load_walker

POWDER, CUBE = "env=powderworld-easy", "env.name=visual-cube-single-play-v0"
flax_pool = partial(nn.max_pool, window_shape=(3, 3), strides=(2, 2), padding="SAME")


@partial(jax.jit, static_argnums=0)
def pooled_gradient(pool, images):
    return jax.vjp(pool, images)[1](1 + jnp.arange(12.0).reshape(1, 2, 3, 2))[0]


@given(arrays(np.float32, (1, 4, 6, 2), elements=integers(-2, 1)))
def test_the_pools_derivative_is_that_of_flax_even_where_pixels_tie(images):
    np.testing.assert_array_equal(pooled_gradient(max_pool, images), pooled_gradient(flax_pool, images))


def test_the_encoder_and_its_gradient_are_those_of_flaxs_own_layers(monkeypatch):
    monkeypatch.setattr("transitive_rl.networks.image_kernels.BLOCK_PIXELS", 128)  # Two blocks.

    def plain(params, frames):
        def convolve(name, images):
            own = {part: params[f"{name}_{part}"] for part in ("kernel", "bias")}
            return nn.Conv(len(own["bias"]), (3, 3)).apply({"params": own}, images)

        images = frames / 255
        for stage in range(3):
            images = flax_pool(convolve(f"entry_{stage}", images))
            images += convolve(f"second_{stage}", nn.relu(convolve(f"first_{stage}", nn.relu(images))))
        return nn.gelu(nn.Dense(5).apply({"params": params["output"]}, nn.relu(images).reshape(2, -1)))

    encoder, random = Impala(3, 5), np.random.default_rng(0)
    frames = random.integers(0, 256, (2, 16, 8, 6), np.uint8)
    shapes = jax.eval_shape(encoder.init, jax.random.key(0), frames)["params"]
    params = jax.tree.map(lambda leaf: np.float32(random.normal(0, 0.2, leaf.shape)), shapes)
    ours, theirs = (
        jax.jit(jax.value_and_grad(lambda params, f=f: (f(params, frames) ** 2).sum()))(params)
        for f in (lambda params, frames: encoder.apply({"params": params}, frames), plain)
    )
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-3, atol=1e-5), ours, theirs)


@pytest.mark.parametrize("network", ["critic", "policy"])
def test_with_goal_gaps_an_encoder_sees_the_goal_minus_the_state(network):
    random = np.random.default_rng(0)
    states, gaps = random.integers(0, 128, (2, 2, 8 * 8), np.uint8)
    spaces = Spaces(64, 2, (), first_choice=0, frame=(8, 8, 1))

    def outputs(goal_gaps, goals):
        config = load_config([POWDER, "network.depth=1", "network.width=4", "network.channels=2"])
        agent = build_agent(config.changed({"network.goal_gaps": goal_gaps}), spaces)
        module = agent.critic if network == "critic" else agent.policy.network
        inputs = (states, goals, np.eye(2, dtype=np.float32))[: 3 if network == "critic" else 2]
        shapes, random = jax.eval_shape(module.init, jax.random.key(0), *inputs), np.random.default_rng(1)
        params = jax.tree.map(lambda leaf: np.float32(random.normal(0, 0.3, leaf.shape)), shapes)
        return jax.jit(module.apply)(params, *inputs)

    with_gaps = outputs(True, states + gaps)
    np.testing.assert_allclose(with_gaps, outputs(False, gaps), atol=1e-5)
    assert np.ptp(with_gaps, axis=-1 if network == "critic" else 0).min() > 1e-3


def test_a_crop_shifts_all_frames_of_a_sample_alike_by_up_to_three_pixels():
    frames = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 2), np.uint8)
    dataset = dataset_of([2])._replace(states=jnp.asarray(frames.reshape(2, -1)))
    padded = np.pad(frames, [(0, 0), (3, 3), (3, 3), (0, 0)], "edge")
    possible = {padded[:, y : y + 8, x : x + 8].tobytes() for y in range(7) for x in range(7)}

    @jax.jit
    def both_frames(chance):
        states = cropped(dataset, (8, 8, 2), chance, jax.random.key(0), 600).states
        return jnp.stack([states[jnp.full(600, row)] for row in (0, 1)], axis=1)

    assert {sample.tobytes() for sample in np.asarray(both_frames(1.0))} == possible
    assert {sample.tobytes() for sample in np.asarray(both_frames(0.0))} == {frames.tobytes()}


def test_a_temperature_divides_the_logits():
    policy = AWR(load_config([POWDER]).policy, None, Categorical())
    vars(policy)["outputs"] = lambda *_: jnp.tile(jnp.array([0, 0.3 * np.log(3)]), (10_000, 1))
    actions = policy.act(None, None, None, None, jax.random.split(jax.random.key(0), 10_000))
    assert actions.mean(axis=0).tolist() == pytest.approx([0.25, 0.75], abs=0.015)


@pytest.mark.parametrize(
    "overrides",
    [
        *(f"{POWDER} agent={name}" for name in ("iql", "hiql", "nstep")),
        *(f"{CUBE} agent={name}" for name in ("crl", "qrl", "dqc")),
    ],
)
def test_other_agents_have_a_loss_and_an_action_for_frames(overrides):
    """By shapes alone, since compiling an encoder takes seconds."""
    agent = build_agent(compose_config([*overrides.split(), "network.depth=1", "network.members=1"]))
    states, goals, actions = agent.spaces.blank_rows(3)
    dataset = dataset_of([3])._replace(states=jnp.asarray(states), actions=jnp.asarray(actions))

    def loss_and_action(key):
        params, slow = agent.init(key)
        loss, _ = agent.loss(params, slow, agent.sample(dataset, unit_scale(1), key, 4), key)
        return loss, agent.act(params, (), states, goals, jax.random.split(key, 3))[0]

    loss, action = jax.eval_shape(loss_and_action, jax.random.key(0))
    assert loss.shape == () and action.shape == (3, agent.chunk * agent.spaces.action_size)


def test_trl_learns_a_pixel_maze(many_updates):
    """A U of seven cells, from random walks. The policy's goals are random, so only the critic can teach it."""
    cells = [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2)]
    moves, frames = [(1, 0), (-1, 0), (0, 1), (0, -1)], np.zeros((7, 8, 8), np.uint8)
    for frame, (y, x) in zip(frames, cells, strict=True):
        frame[3 * y : 3 * y + 2, 3 * x : 3 * x + 2] = 255
    frames = frames.reshape(7, -1)

    def step(place, action):
        cell = tuple(np.add(cells[place], moves[action]))
        return cells.index(cell) if cell in cells else place

    actions, places = np.random.default_rng(0).integers(0, 4, 5000), [0]
    for action in actions[:-1]:
        places.append(step(places[-1], action))
    one_hot, ends = np.eye(4, dtype=np.float32)[actions], np.arange(5000) % 100 == 99
    dataset = to_device(index_trajectories(frames[places], one_hot, ends))
    settings = (
        "network.channels=8 network.depth=1 network.width=32 network.members=1 train.batch_size=64 agent.tau=0.1 "
        "train.learning_rate=3e-3 agent.discount=0.9 policy.goals.future=0 policy.goals.random=1 "
        "policy.kind=ddpgbc policy.alpha=0.03 policy.temperature=0"
    )
    config = compose_config([POWDER, *settings.split()])
    learner = Learner(build_agent(config, Spaces(64, 4, (), first_choice=0, frame=(8, 8, 1))), config)
    state = learner.init(unit_scale(64))
    for start in range(0, 600, 100):
        state, _ = learner.update(state, dataset, start, start + 100)
    starts, goals = np.nonzero(1 - np.eye(7))
    player = Player(Actor(learner.agent, state.params, state.scale), 42, 0)
    chosen = player(frames[starts], frames[goals], np.zeros((42, 3), np.int32)).argmax(axis=1)
    assert np.mean(np.array(list(map(step, starts, chosen))) - starts == np.sign(goals - starts)) > 0.9


@pytest.fixture(scope="module")
def powder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("powder")
    data_command(["generate", "powderworld-easy-play-v0", "--episodes", "3", "--workers", "1", "--out", str(folder)])
    return folder / "powderworld-easy-play-v0.npz"


def test_generated_powderworld_data_replays_in_ogbenchs_own_simulator(powder):
    rows = arrays_of(powder)
    env = gymnasium.make("ogbench:powderworld-easy-v0", mode="data_collection").unwrapped
    frames = [env.reset()[0], *(env.step(action)[0] for action in rows["actions"][:600])]
    np.testing.assert_array_equal(frames, rows["observations"][:601], strict=True)
    assert np.flatnonzero(rows["terminals"]).tolist() == [1000, 2001, 3002]


def test_powderworld_is_scored_by_ogbenchs_own_rule():
    simulator = OGBenchSimulator(find_task("powderworld-easy-play"))
    state, goal = simulator.reset(0, 1, 0)
    assert (state.shape, goal.shape, goal.dtype) == ((6144,), (6144,), np.uint8)
    steps = (simulator.step(np.eye(8)[action]) for y in range(7, -1, -1) for x in range(8) for action in (0, x, y))
    assert next(step for step in steps if step.over).success  # The first task is to fill the world with plants.


def test_frames_that_do_not_fit_stream_in_parts_and_the_run_is_like_any_other(powder, tmp_path, monkeypatch):
    monkeypatch.setattr("transitive_rl.training.setup.total_memory", lambda: 10**7)
    monkeypatch.setattr("transitive_rl.datasets.parts.PART_BYTES", 10**6)
    sizes = "network.channels=2 data.window=2 data.interval=1 eval.episodes=1 eval.workers=1"
    arguments = [POWDER, "agent=bc", *SMALL, *sizes.split(), f"data.path={powder}", f"run_dir={tmp_path}"]
    run = train(config := load_config([*arguments, "train.steps=3", "eval.times=1"]))
    (folder,) = (path for path in Path(os.environ["XDG_CACHE_HOME"]).glob("*/parts-1/*") if path.is_dir())
    parts, whole = [arrays_of(folder / f"{number:05d}.npz") for number in range(3)], arrays_of(powder)
    for key, values in whole.items():
        np.testing.assert_array_equal(np.concatenate([part[key] for part in parts]).squeeze(), values)

    monkeypatch.undo()  # With more memory, it would go on as it began.
    expected = obtain(config).files.identity | {"shards": 3, "in_parts": True}
    assert Setup(config, run.read_summary()).data.files.identity == expected and expected["generated"]
    policy = load_agent(tmp_path).policy()
    assert policy(*whole["observations"][:2]) in range(8)
    with pytest.raises(UserError, match="type uint8"):
        policy(*whole["observations"][:2] / 255)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"{POWDER} env.goals=oracle", "are frames, which need env.goals=state"),
        (f"{CUBE} eval.planner=graph", "need eval.planner=none"),
        ("data.crop=0.5", "are vectors, which need data.crop=0"),
        ("env=puzzle-4x5 policy.temperature=1", "always draws samples"),
    ],
)
def test_settings_that_do_not_suit_the_observations_are_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        load_config(arguments.split())


def test_frames_of_another_shape_or_type_are_refused(powder, tmp_path):
    with pytest.raises(UserError, match=r"frames of \(32, 32, 6\), but .* frames of \(64, 64, 3\)"):
        obtain(load_config([CUBE, f"data.path={powder}"]))
    np.savez(tmp_path / "a.npz", observations=np.zeros((2, 32, 32, 6)), actions=[0, 0], terminals=[0, 1])
    with pytest.raises(UserError, match="save them as uint8"):
        obtain(load_config([POWDER, f"data.path={tmp_path / 'a.npz'}"]))


def test_the_arms_floor_is_that_of_mujoco_3_1_6():
    import mujoco

    texture = 'type="2d" builtin="checker" rgb1=".08 .11 .16" rgb2=".15 .18 .25" mark="cross" markrgb=".8 .8 .8"'
    xml = f'<mujoco><asset><texture name="grid" {texture} width="512" height="512"/></asset></mujoco>'
    model = mujoco.MjModel.from_xml_string(xml)
    _thin_floor_lines(model)
    assert model.tex_data.sum() == 31_177_204


@pytest.mark.parametrize("sweep", [[], ["-m", "seed=0,1"]])
def test_a_missing_renderer_is_named_before_any_data_is_read(sweep, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    with pytest.raises(SystemExit):
        train_command([*sweep, "env.name=visual-scene-play-v0", "data.path=absent.npz", f"sweep_dir={tmp_path}"])
    assert "MUJOCO_GL=egl" in capsys.readouterr().err


class Filmed:
    def play(self, name):
        task = find_task(name)
        player = LeggedCollector(task, load_walker("ant")) if task.has_maze else ArmPlayer(task)
        return player.episode((0,), 3)["observations"]

    def reset(self, name):
        return OGBenchSimulator(find_task(name)).reset(0, 1, 0)


def test_visual_tasks_are_rendered_in_workers(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", os.environ.get("MUJOCO_GL", "egl"))
    try:
        require_renderer(find_task(ant := "visual-antmaze-medium-navigate"))
    except UserError as error:
        pytest.skip(str(error))
    with Workers(Filmed, 1, environ={}) as workers:
        for frames in workers.map("play", [ant, "visual-cube-single-play"]):
            assert (frames.shape, frames.dtype) == ((3, 64, 64, 3), np.uint8) and (frames[0] != frames[2]).any()
        state, goal = workers.call("reset", {0: ant})[0]
    assert state.shape == goal.shape == (64 * 64 * 3,) and (state != goal).mean() > 0.3
