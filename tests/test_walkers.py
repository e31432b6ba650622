"""The ant's and the humanoid's walkers, their data, and their trainer."""

from importlib import resources

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import arrays_of, succeed, train_tiny
from test_generate import generate

from transitive_rl import restore_physics
from transitive_rl.cli.compare import main as compare
from transitive_rl.cli.data import main
from transitive_rl.datasets.collection import open_collection
from transitive_rl.datasets.ogbench.protocols import protocol
from transitive_rl.envs.ogbench.catalog import TASKS, find_task
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator
from transitive_rl.walkers import ppo
from transitive_rl.walkers.bodies import BODIES
from transitive_rl.walkers.collector import LeggedCollector
from transitive_rl.walkers.files import load_walker
from transitive_rl.walkers.network import Network

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
HUMANOID = "humanoidmaze-medium-navigate-v0"


def episodes_of(name, count):
    task = find_task(name)
    collector = LeggedCollector(task, load_walker(task.walker_body))
    return [collector.episode((seed,), protocol(task).rows) for seed in range(count)]


def test_every_legged_dataset_has_ogbenchs_size():
    sizes = {name[:-3]: protocol(task) for name, task in TASKS.items() if task.walker_body}
    rows = {name: size.episodes * (size.rows - 1) / 1e6 for name, size in sizes.items()}
    for name, millions in rows.items():
        giant = 2 if "giant" in name else 1
        assert millions == (5 if "explore" in name else 2 * giant if "humanoid" in name else 1), name
    assert [sizes[f"humanoidmaze-giant-{kind}"].rows for kind in ("navigate", "stitch")] == [4001, 401]
    assert [sizes[f"antmaze-giant-{kind}"].rows for kind in ("navigate", "stitch", "explore")] == [2001, 201, 501]


def test_the_humanoid_runs_through_the_maze_on_its_feet(tmp_path, capsys):
    import ogbench

    data = generate(HUMANOID, tmp_path / "data", "--episodes", 12)
    states = data["observations"].reshape(12, 2001, 69)
    # The full set's figures are higher. These bounds leave room for the luck of twelve episodes.
    assert np.linalg.norm(states[:, 40:, :2] - states[:, :-40, :2], axis=2).mean() > 1.8
    assert (states[..., 23] > 1).mean() > 0.82
    assert np.array_equal(data["qpos"][:, :2], data["observations"][:, :2])  # Both are from before the step.
    _, loaded, validation = ogbench.make_env_and_datasets(HUMANOID, dataset_path=f"{tmp_path}/data/{HUMANOID}.npz")
    assert (len(loaded["actions"]), len(validation["actions"])) == (24_000, 2000)

    walker = load_walker("humanoid").name
    run = train_tiny(tmp_path / "run", "env=humanoidmaze-medium", f"data.path={tmp_path / 'data'}")
    assert run.read_summary()["dataset"]["walker"] == walker
    compare([str(run.path)])
    label = f"from walker {walker} (not comparable with published scores)"
    assert label in run.title(20) and label in (run.path / "comparison/results.md").read_text()


@pytest.mark.parametrize("name", ["antmaze-teleport-explore", "humanoidmaze-large-stitch"])
def test_workers_and_sharding_change_nothing(name, tmp_path):
    whole = generate(name, tmp_path / "whole", "--episodes", 3, "--workers", 1)
    np.testing.assert_equal(generate(name, tmp_path / "parts", "--episodes", 3, "--shard-episodes", 2), whole)


@pytest.mark.parametrize("name", ["antmaze-large-stitch", "humanoidmaze-large-stitch"])
def test_a_row_leads_to_the_next_in_ogbenchs_simulator_and_stitch_goes_four_cells(name):
    import ogbench

    episodes = episodes_of(name, 7)
    env = restore_physics(ogbench.make_env_and_datasets(f"{name}-v0", env_only=True)).unwrapped
    env.reset(seed=0)
    first, errors = episodes[0], []
    for row in range(0, 200, 10):
        env.set_state(first["qpos"][row], first["qvel"][row])
        errors.append(np.abs(env.step(first["actions"][row])[0] - first["observations"][row + 1]).max())
    assert np.median(errors) < 1e-3  # The file's float32 rounds each state, and a contact can magnify that.
    paths = [episode["observations"][:, :2] for episode in episodes]
    assert np.median([env.get_oracle_subgoal(path[0], path[-1])[1][env.xy_to_ij(path[0])] for path in paths]) == 4


def test_the_exploring_ant_is_noisier_and_goes_nowhere():
    exploring, navigating = (episodes_of(f"antmaze-large-{kind}", 2) for kind in ("explore", "navigate"))

    def ground_covered(episodes):
        paths = np.array([episode["observations"][:, :2] for episode in episodes])
        return np.linalg.norm(paths[:, 50:] - paths[:, :-50], axis=2).mean()

    assert ground_covered(navigating) > 4 and ground_covered(exploring) < ground_covered(navigating) / 2
    # Whatever the mean within ±1, noise of 1 takes at least 32% of the actions past the limit.
    assert (np.abs(exploring[0]["actions"]) == 1).mean() > 0.31


@pytest.fixture(scope="module", params=BODIES)
def body_and_simulator(request):
    return BODIES[request.param], OGBenchSimulator(find_task(f"{request.param}maze-medium-navigate"))


@given(angle=st.floats(-3, 3), seed=st.integers(0, 99))
def test_a_walker_sees_the_same_wherever_it_is_and_however_the_world_is_turned(body_and_simulator, angle, seed):
    body, simulator = body_and_simulator
    env, turn = simulator.env, Rotation.from_euler("z", angle)
    env.reset(seed=seed)
    qpos, qvel = env.data.qpos.copy(), env.data.qvel.copy()
    qpos[3:7] /= np.linalg.norm(qpos[3:7])  # The ant's reset adds noise to its quaternion.
    env.set_state(qpos, qvel)
    before = env.get_ob()
    qpos[:2] += 3
    qpos[3:7] = (turn * Rotation.from_quat(qpos[3:7], scalar_first=True)).as_quat(scalar_first=True)
    qvel[:3] = turn.apply(qvel[:3])
    env.set_state(qpos, qvel)
    after = body.features(env.get_ob(), (np.cos(angle), np.sin(angle)))
    np.testing.assert_allclose(after, body.features(before, (1, 0)), atol=1e-4)


def test_the_network_worked_by_hand():
    # The inputs scale to (1, 0), and SiLU(2) = 2 / (1 + e⁻²) = 1.7616.
    layers = [(np.array([[3.0], [7.0]]), np.array([-1.0])), (np.array([[10.0]]), np.array([1.0]))]
    network = Network(np.array([1.0, 5.0]), np.array([2.0, 1.0]), layers)
    for output in (network(np.array([3.0, 5])), network(jnp.array([3.0, 5])), network.narrowed(1)(np.array([3.0]))):
        assert output[0] == pytest.approx(18.616, abs=1e-3)


def test_advantages_worked_by_hand():
    errors, restarts = jnp.array([[1.0, 1], [2, 2], [4, 4]]), jnp.array([[0, 0], [0, 1], [0, 0]], bool)
    assert ppo.advantages(errors, restarts, 0.5).tolist() == [[3, 2], [4, 2], [4, 4]]


def test_the_trainer_teaches_an_ant_and_its_walker_makes_data(tmp_path, capsys):
    file = tmp_path / "ant.npz"
    output = succeed("trl-data", "train-walker", "ant", "--length", 6, "--out", file, env={"XLA_FLAGS": ""})
    walker, simulator = load_walker("ant", file), OGBenchSimulator(find_task("antmaze-medium-navigate"))
    assert walker.name != load_walker("ant").name and walker.name in output
    progress = []
    for episode, direction in enumerate([(1, 0), (0, 1), (-1, 0), (0, -1)] * 60):
        state = start = simulator.reset(0, 1, episode // 4)[0]
        for noise in np.random.normal(0, 0.4, (30, 8)):
            state = simulator.step(np.clip(walker(state, direction) + noise, -1, 1))[0]
        progress.append((state - start)[:2] @ direction)
    assert np.mean(progress) > 2 * np.std(progress) / np.sqrt(len(progress))

    arguments = ["antmaze-medium-stitch", tmp_path / "data", "--episodes", 1]
    generate(*arguments, "--walker", file)
    assert open_collection(tmp_path / "data").identity["walker"] == walker.name
    np.savez(tmp_path / "newer.npz", **arrays_of(file) | {"format": 99})
    for refused, message in [
        (lambda: generate(*arguments), "another folder"),
        (lambda: generate(HUMANOID, tmp_path / "x", "--walker", file), "walks the ant"),
        (lambda: generate("pointmaze-large-stitch", tmp_path / "x", "--walker", file), "not by a walker"),
        (lambda: generate(*arguments, "--walker", next((tmp_path / "data").glob("*.npz"))), "is not a walker"),
        (lambda: generate(*arguments, "--walker", tmp_path / "newer.npz"), "newer release"),
        (lambda: generate(*arguments, "--walker", tmp_path / "none.npz"), "leave out --walker"),
        (lambda: main(["train-walker", "ant", "--out", str(file)]), "exists"),
    ]:
        with pytest.raises(SystemExit):
            refused()
        assert message in capsys.readouterr().err


def test_the_shipped_walkers_are_small():
    assert all(len(resources.files("transitive_rl.walkers").joinpath(f"{b}.npz").read_bytes()) < 1e6 for b in BODIES)
