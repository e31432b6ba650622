import ctypes.util
from functools import partial

import imageio.v2 as imageio
import numpy as np
import psutil
import pytest
from support import PUZZLE, read_json, succeed, train_tiny

from transitive_rl import restore_physics
from transitive_rl.cli.compose import load_config
from transitive_rl.cli.evaluate import main as evaluate
from transitive_rl.envs.ogbench.catalog import TASKS, find_task
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator
from transitive_rl.envs.ogbench.survey import read_maze
from transitive_rl.envs.workers import WorkerError, Workers
from transitive_rl.evaluation.evaluator import Evaluator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def play(policy, *overrides):
    config = load_config(overrides)
    with Evaluator(config.environment, config.environment.spaces, config.eval) as evaluator:
        return evaluator.evaluate(policy, config.episode_seed)


def toward_goal(states, goals, step_ids):
    noise = np.array([np.random.default_rng(moment).normal(size=2) for moment in step_ids])
    return np.clip(np.sign(goals - states) + noise, -1, 1).astype(np.float32)


def test_an_expert_scores_one_and_a_statue_zero():
    env = OGBenchSimulator(find_task("pointmaze-medium-navigate")).env

    def expert(states, goals, step_ids):
        aims = [
            goal if env.xy_to_ij(state) == env.xy_to_ij(goal) else env.get_oracle_subgoal(state, goal)[0]
            for state, goal in zip(states, goals, strict=True)
        ]
        return np.clip(5 * (aims - states), -1, 1)

    result = play(expert, "eval.episodes=2", "eval.parallel=3")
    assert [outcome[:3] for outcome in result.outcomes] == [(t, e, True) for t in range(1, 6) for e in range(2)]
    assert all(len(result.traces[o.task, o.episode].actions) == o.length < 400 for o in result.outcomes)
    still = play(lambda states, *_: np.zeros_like(states), "eval.episodes=1")
    assert still.success == 0 and {outcome.length for outcome in still.outcomes} == {1000}


def test_episodes_depend_on_their_seed_and_not_on_workers_or_slots():
    def paths(*overrides):  # Teleports draw from the global generator in mid-episode.
        result = play(toward_goal, "env.name=pointmaze-teleport-navigate-v0", "eval.episodes=2", *overrides)
        return result.outcomes, {episode: np.array(trace.points).tolist() for episode, trace in result.traces.items()}

    first = paths("eval.workers=1")
    assert first == paths("eval.workers=3", "eval.parallel=4")
    assert first[1] != paths("eval.seed=1")[1]
    assert any(np.abs(np.diff(path, axis=0)).max() > 3 for path in first[1].values())


@pytest.mark.parametrize("name", ["puzzle-3x3-play", "scene-play", "humanoidmaze-medium-navigate"])
def test_a_used_simulator_plays_exactly_like_a_new_one_from_ogbench(name):
    import ogbench

    task = find_task(name)
    actions = np.random.default_rng(0).uniform(-1, 1, (60, task.action_size))
    actions[:, 2] = -1  # The arm presses buttons.
    used = OGBenchSimulator(task)
    for episode in (3, 0):
        state, goal = used.reset(7, 2, episode)
        states = [state, *(used.step(action)[0] for action in actions)]
    np.testing.assert_array_equal(OGBenchSimulator(task).reset(7, 2, 0)[1], goal)

    plain = restore_physics(ogbench.make_env_and_datasets(task.dataset, env_only=True))
    first, _ = plain.reset(seed=used.seed((7, 2, 0)), options={"task_id": 2})
    np.testing.assert_allclose(states, [first, *(plain.step(action)[0] for action in actions)], atol=1e-6)
    assert used.step_limit == plain.spec.max_episode_steps


@pytest.mark.parametrize("name", ["pointmaze-medium-navigate", "pointmaze-teleport-navigate"])
def test_the_point_skips_physics_only_where_that_changes_no_bit(name):
    import ogbench

    ours, plain = OGBenchSimulator(find_task(name)), ogbench.make_env_and_datasets(f"{name}-v0", env_only=True)
    random = np.random.default_rng(0)  # Long pushes, so that it meets walls and corners.
    actions = np.float32(np.repeat(random.uniform(-1, 1, (30, 2)), 30, axis=0) + random.normal(0, 0.1, (900, 2)))
    for task_id in range(1, 6):
        ours.reset(7, task_id, 0)
        states, substeps = zip(*((ours.step(action)[0], ours.env.frame_skip) for action in actions), strict=True)
        plain.reset(seed=ours.seed((7, task_id, 0)), options={"task_id": task_id})
        np.testing.assert_array_equal(states, [plain.step(action)[0] for action in actions])
        assert set(substeps) == {1, 5}


@pytest.mark.parametrize(
    "task",
    {(task.family, task.state_size): task for task in TASKS.values() if not task.frame}.values(),
    ids=lambda task: task.environment,
)
def test_sizes_and_oracle_goals_are_ogbenchs(task):
    from ogbench.relabel_utils import add_oracle_reps

    simulator = OGBenchSimulator(task, use_oracle_rep=True)
    _, goal = simulator.reset(0, 4, 0)
    state, *_, info = simulator.env.step(np.zeros(task.action_size))
    rows = {key: np.array([info[key]]) for key in ("qpos", "button_states") if key in info}
    add_oracle_reps(task.environment, simulator.env, rows)
    assert (len(state), len(goal), simulator.env.num_tasks) == (task.state_size, len(task.oracle_columns), 5)
    np.testing.assert_allclose(state[list(task.oracle_columns)], rows["oracle_reps"][0], atol=1e-5)


def test_the_maze_agrees_with_the_simulator():
    task = find_task("pointmaze-large-navigate")
    env, positions = OGBenchSimulator(task).env, np.random.default_rng(0).uniform(-5, 29, (200, 2))
    assert list(zip(*read_maze(task).cells(positions), strict=True)) == [env.xy_to_ij(xy) for xy in positions]


@pytest.fixture(scope="module")
def humanoid_file(tmp_path_factory):
    """Random actions in the real simulator, in the official layout."""
    simulator, record = OGBenchSimulator(find_task("humanoidmaze-giant-navigate")), []
    for task_id in (1, 2):
        state, _ = simulator.reset(0, task_id, 0)
        for row in range(101):
            action, data = simulator.env.action_space.sample(), simulator.env.data
            record.append((state, action, data.qpos.copy(), data.qvel.copy(), row == 100))
            state = simulator.step(action)[0]
    *floats, terminals = zip(*record, strict=True)
    path = tmp_path_factory.mktemp("humanoid") / "humanoidmaze-giant-navigate-v0.npz"
    arrays = dict(zip(("observations", "actions", "qpos", "qvel"), map(np.float32, floats), strict=True))
    np.savez_compressed(path, **arrays, terminals=terminals)
    return path


@pytest.mark.parametrize(
    ("env", "step_limit", "agent"), [("puzzle-4x5", 1000, "trl"), ("humanoidmaze-giant", 4000, "td")]
)
def test_long_horizon_tasks_in_their_simulators(env, step_limit, agent, humanoid_file, tmp_path, capsys):
    data = PUZZLE if env == "puzzle-4x5" else humanoid_file
    run = train_tiny(tmp_path, f"env={env}", f"agent={agent}", f"data.path='{data}'", "eval.episodes=1")
    episodes = read_json(run.episodes_file(20))["episodes"]
    assert [(episode["task"], episode["length"]) for episode in episodes] == [(t, step_limit) for t in range(1, 6)]
    assert run.read_summary()["success"] == 0 and (run.checkpoints / "20").exists()
    assert {"train/distill_loss", "values/rank_correlation"} <= run.read_rows()[-1].keys()
    assert "the recipe is for 1,000,000,000 rows" in capsys.readouterr().err


def test_evaluate_repeats_the_trainings_evaluation_with_any_workers(tmp_path, capsys):
    run = train_tiny(
        tmp_path / "run", "policy.kind=rejection", "policy.samples=4", "train.steps=1500", "eval.episodes=1"
    )
    trained = read_json(run.episodes_file(1500))
    succeed("evaluate.py", f"run={run.path}", "eval.workers=3", f"out={tmp_path / 'out.json'}")
    again = read_json(tmp_path / "out.json")
    assert (again["success"], again["episodes"]) == (trained["success"], trained["episodes"])
    # The pictures show every step of every episode, so they would differ even where the outcomes do not.
    assert (tmp_path / "out-rollouts.png").read_bytes() == run.picture_file.read_bytes()
    for arguments, message in [
        ([], "run=DIR"),
        ([f"run={tmp_path / 'typo'}"], "not a run directory"),
        ([f"run={run.path}", "step=3"], "choose from [1500]"),
        ([f"run={run.path}", "eval.episode=3"], "unknown key"),
    ]:
        with pytest.raises(SystemExit):
            evaluate(arguments)
        assert message in capsys.readouterr().err


def test_a_rendering_failure_does_not_end_the_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MUJOCO_GL", "nonsense")
    run = train_tiny(tmp_path, "eval.episodes=1", "eval.videos=1")
    assert run.read_summary()["status"] == "finished" and "no video" in capsys.readouterr().err


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs the OSMesa library")
@pytest.mark.filterwarnings("ignore:os.fork")
def test_a_video_shows_the_episode(tmp_path, monkeypatch, capfd):
    from transitive_rl.envs.group import EpisodeId
    from transitive_rl.evaluation.evaluator import Evaluation, Trace
    from transitive_rl.evaluation.video import film_episodes

    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    environment = load_config().environment
    played = Evaluation([], {EpisodeId(1, 0): Trace(None, [], [np.ones(2)] * 18)})
    (path,) = film_episodes(played, environment, environment.spaces, 0, 1, tmp_path)
    frames = imageio.mimread(path)
    assert len(frames) == 7 and np.abs(np.int16(frames[0]) - frames[-1]).max() > 50
    assert "Traceback" not in capfd.readouterr().err


def test_workers_report_errors_and_leave_no_process():
    before = set(psutil.Process().children())
    with Workers(partial(dict, a=1), 2) as workers:
        assert list(workers.map("get", "aba")) == [1, None, 1]
        with pytest.raises(WorkerError, match="KeyError"):
            workers.call("pop", {0: "b"})
        with pytest.raises(WorkerError, match="died"):
            workers.call("get", {0: "a"})
    assert set(psutil.Process().children()) <= before
