"""Gymnasium environments, Minari data, and training without a simulator."""

import importlib
import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rooms import Room, walk
from support import ROOT, arrays_of, assert_same_state, read_json

import transitive_rl
from transitive_rl.cli.compare import main as compare
from transitive_rl.cli.data import main as data_command
from transitive_rl.cli.evaluate import main as evaluate
from transitive_rl.cli.train import main
from transitive_rl.datasets import minari_import
from transitive_rl.datasets.sources import obtain
from transitive_rl.envs.spaces import Spaces

BASE = ["env=gym", "budget=laptop", "wandb.mode=disabled", "eval.times=1", "eval.workers=1", "network.depth=2"]
LEARN = [*BASE, "network.width=32", "train.steps=1500", "train.learning_rate=3e-3", "agent.discount=0.9"]
QUICK = [*BASE, "network.width=8", "train.steps=5", "train.batch_size=8"]
ROOM, GRID = "env.name=rooms:Room-v0", "env.name=rooms:Grid-v0"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    envs = {"room": ("Room-v0", {}), "hidden": ("Room-v0", {"hides_place": True}), "grid": ("Grid-v0", {})}
    for name, (env, options) in envs.items():
        np.savez(folder / f"{name}.npz", **walk(gymnasium.make(env, **options), 300))
    return {name: folder / f"{name}.npz" for name in envs}


def play(policy, env, seed):
    (observation, _), over = env.reset(seed=seed), False
    policy.reset()
    while not over:
        observation, _, _, over, info = env.step(policy(observation, observation["desired_goal"]))
        if info["success"]:
            return True
    return False


@pytest.mark.usefixtures("many_updates")
def test_a_room_from_the_command_to_a_plain_loop(data, tmp_path, capsys):
    run = tmp_path / "run"
    main([*LEARN, ROOM, f"data.path={data['room']}", "policy.alpha=0.1", "eval.episodes=30", f"run_dir={run}"])
    assert "Changed: " in capsys.readouterr().err
    summary, episodes = read_json(run / "summary.json"), read_json(run / "episodes/1500.json")["episodes"]
    assert len(episodes) == 30 and summary["success"] >= 0.9
    evaluate([f"run={run}", "eval.workers=2", "eval.parallel=3", f"out={tmp_path / 'again.json'}"])
    assert read_json(tmp_path / "again.json")["episodes"] == episodes

    stored = transitive_rl.load_agent(run)
    assert np.mean([play(stored.policy(seed=0), gymnasium.make("Room-v0"), seed) for seed in range(20)]) >= 0.9
    # The observation holds the place, so the array will do.
    assert stored.policy()([7, 110, 140], [140, 110]) == pytest.approx([7, -0.1], rel=0.2)
    near, far = stored.distance([7, 110, 110], [[113, 113], [130, 130]])
    assert near < 6 < far
    compare([str(run)])
    assert "rooms:Room-v0" in (run / "comparison/results.md").read_text()


@pytest.mark.parametrize(
    "overrides", ["agent=trl policy.alpha=0.01", "agent=iql policy.kind=awr", "policy.kind=rejection"]
)
@pytest.mark.usefixtures("many_updates")
def test_discrete_actions(overrides, data, tmp_path):
    """Half of the policy's goals are random, and the walks are short, so cloning would not solve it."""
    goals = ["policy.goals.future=0.5", "policy.goals.random=0.5"]
    arguments = [*LEARN, GRID, f"data.path={data['grid']}", *goals, "eval.episodes=0", f"run_dir={tmp_path}"]
    policy = transitive_rl.load_agent(transitive_rl.train(*arguments, *overrides.split())).policy()
    assert np.mean([play(policy, gymnasium.make("Grid-v0"), seed) for seed in range(40)]) >= 0.85


def test_an_achieved_goal_that_the_observation_lacks_joins_the_state(data, tmp_path):
    arguments = [ROOM, f"data.path={data['hidden']}", "env.options.hides_place=true", "env.success=last"]
    run = transitive_rl.train(*QUICK, *arguments, "eval.episodes=1", "eval.videos=1", f"run_dir={tmp_path}")
    assert read_json(run.episodes_file(5))["episodes"][0]["length"] == 40 and any(run.videos(5).glob("*.mp4"))
    stored = transitive_rl.load_agent(run)
    seen = {"observation": [7], "achieved_goal": [120, 130]}
    assert stored.agent.spaces.states_of(seen).tolist() == [7, 120, 130]
    with pytest.raises(transitive_rl.UserError, match="give the dictionary"):
        stored.policy()([7], [100, 100])


def test_without_a_simulator_the_data_gives_the_spaces(data, tmp_path, capsys):
    arrays = arrays_of(data["room"])
    np.savez(tmp_path / "plain.npz", **{key: arrays[key] for key in ("observations", "actions", "terminals")})
    np.savez(tmp_path / "plain-val.npz", **arrays_of(tmp_path / "plain.npz") | {"actions": 2 * arrays["actions"]})
    run = transitive_rl.train(*QUICK, f"data.path={tmp_path / 'plain.npz'}", f"run_dir={tmp_path / 'run'}")
    spaces = transitive_rl.load_agent(run).agent.spaces
    assert spaces.goal_columns == (0, 1, 2) and spaces.high == pytest.approx((14, 0.2), rel=0.01)
    with pytest.raises(SystemExit):
        evaluate([f"run={run.path}"])
    assert "trained without a simulator" in capsys.readouterr().err

    tuned = [f"data.path={tmp_path / 'gentle.npz'}", f"train.init_from={run.path}", f"run_dir={tmp_path / 'tuned'}"]
    np.savez(tmp_path / "gentle.npz", **arrays_of(tmp_path / "plain.npz") | {"actions": arrays["actions"] / 2})
    assert transitive_rl.load_agent(transitive_rl.train(*QUICK, *tuned)).agent.spaces == spaces

    spaces = obtain(transitive_rl.load_config(["env=gym", f"data.path={data['grid']}"])).spaces
    assert (spaces.first_choice, spaces.action_size, spaces.goal_columns) == (1, 4, (1, 2))
    data_command(["check", str(data["grid"])])
    assert "env=gym\nno faults" in capsys.readouterr().out


def test_minari_data_trains_as_the_same_rows_in_a_file_do(tmp_path, monkeypatch):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    with warnings.catch_warnings(action="ignore"):
        recorder = minari.DataCollector(gymnasium.make("Grid-v0"))
        np.savez(tmp_path / "grid.npz", **walk(recorder, 20))
        recorder.create_dataset("rooms/grid-v0", eval_env=None)
    places = {"file": f"data.path={tmp_path / 'grid.npz'}", "store": "data.minari=rooms/grid-v0"}
    runs = [transitive_rl.train(*QUICK, place, f"run_dir={tmp_path / name}") for name, place in places.items()]
    assert_same_state(*runs)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(minari_import, "SHARD_ROWS", 100)
    files = obtain(runs[1].read_config()).files
    assert [shard.rows for shard in files.shards] == [112, 112, 96]
    with pytest.raises(transitive_rl.UserError, match="minari download rooms/other-v0"):
        transitive_rl.train(*QUICK, "data.minari=rooms/other-v0", f"run_dir={tmp_path / 'other'}")


def test_the_recording_example_and_a_run_on_fetch(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    command = [sys.executable, ROOT / "examples/record_minari.py", "FetchReach-v4", "fetch/reach-v0", "100"]
    assert "Recorded 2 episodes" in subprocess.check_output(command, text=True)
    fetch = "env.name=gymnasium_robotics:FetchReach-v4", "data.minari=fetch/reach-v0", "agent=bc", "eval.episodes=2"
    run = transitive_rl.train(*QUICK, *fetch, f"run_dir={tmp_path / 'run'}")
    assert 0 < run.read_rows()[-1]["eval/length"] <= 50  # Fetch's limit.


def unmarked(arrays):
    return arrays | {"terminals": np.zeros_like(arrays["terminals"])}


@pytest.mark.parametrize(
    ("arguments", "name", "change", "message"),
    [
        (ROOM, "room", unmarked, "jumps between row 40 and row 41"),
        (ROOM, "room", lambda arrays: arrays | {"actions": arrays["actions"] - 1}, "range is -3 to 7, -0.1 to 0.1"),
        (GRID, "grid", lambda arrays: arrays | {"actions": arrays["actions"] - 1}, "the whole numbers 1 to 4"),
        (ROOM, "room", lambda arrays: {k: v for k, v in arrays.items() if "goals" not in k}, "no `achieved_goals`"),
        (ROOM, "hidden", dict, "has 1 observation, 2 goal and 2 action columns, but Room-v0 has 3, 2 and 2"),
        (f"{GRID} policy.chunk=2", "grid", dict, "use policy.chunk=1"),
        (f"{GRID} policy.kind=rejection policy.flow_steps=3", "grid", dict, "discrete actions need no flow"),
        (f"{ROOM} env.options.success_key=won", "room", dict, "neither `success` nor `is_success`"),
        ("env.name=rooms:Endless-v0 env.success=last", "room", dict, "give env.options.max_episode_steps"),
        ("env.name=CartPole-v1", "room", dict, "must be a dictionary of the vectors"),
        ("env.name=rooms:Rom-v0", "room", dict, "Did you mean: `Room`"),
        ("env.name=nowhere:Room-v0", "room", dict, "No module named 'nowhere'"),
        ("eval.episodes=5", "room", dict, "no simulator to play episodes in"),
        (f"{ROOM} data.source=generated", "room", dict, "it is for OGBench's data"),
        (f"{ROOM} env.goals=state", "room", dict, "only its desired_goal"),
        (f"{ROOM} data.path=null", "room", dict, "give either data.path=FILE or data.minari=ID"),
    ],
)
def test_bad_input_is_refused_before_training(arguments, name, change, message, data, tmp_path, capsys):
    np.savez(tmp_path / "data.npz", **change(arrays_of(data[name])))
    with pytest.raises(SystemExit):
        main([*QUICK, f"data.path={tmp_path / 'data.npz'}", f"run_dir={tmp_path / 'run'}", *arguments.split()])
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_runs_in_two_versions_of_an_environment_are_kept_apart(data, tmp_path, monkeypatch):
    def train(seed, side):
        (tmp_path / "my_room.py").write_text(
            "import gymnasium, rooms\n"
            f"class Mine(rooms.Room):\n    def draw(self):\n        return self.np_random.uniform(100, {side}, 2)\n"
            "gymnasium.registry.pop('Mine-v0', None)\ngymnasium.register('Mine-v0', Mine, max_episode_steps=5)\n"
        )
        importlib.reload(importlib.import_module("my_room"))
        settings = ["env.name=my_room:Mine-v0", f"data.path={data['room']}", f"seed={seed}", "eval.episodes=1"]
        return transitive_rl.train(*QUICK, *settings, f"sweep_dir={tmp_path / 'runs'}")

    monkeypatch.syspath_prepend(tmp_path)
    train(0, 150), train(1, 101.5)
    assert transitive_rl.load_results(tmp_path / "runs")["method"].nunique() == 2
    with pytest.raises(transitive_rl.UserError, match="my_room:Mine-v0 changed"):
        train(0, 101.5)


@given(st.floats(-1e3, 1e3), st.floats(0, 1e3), st.floats(-1, 1))
def test_actions_return_to_the_simulators_units_and_stay_in_its_box(low, width, share):
    box = gymnasium.spaces.Box(low, low + width, (1,), np.float64)
    spaces = Spaces(1, 1, (0,), low=(low,), high=(low + width,), action_type="float64")
    action = np.array([[low + width * (share + 1) / 2]])
    decoded = spaces.decode_actions(spaces.encode_actions(action))
    assert box.contains(decoded[0]) and decoded == pytest.approx(action, abs=1e-3)


def test_a_room_has_the_middle_of_its_bounds_at_zero():
    box = Room.action_space
    spaces = Spaces(3, 2, (1, 2), low=tuple(box.low), high=tuple(box.high))
    np.testing.assert_allclose(spaces.encode_actions(np.array([[2, 0.1], [-3, -0.05]])), [[0, 1], [-1, -0.5]])
