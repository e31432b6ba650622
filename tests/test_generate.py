import numpy as np
import pytest
from support import arrays_of, train_tiny

from transitive_rl.cli.data import main
from transitive_rl.datasets.collection import open_collection
from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.envs.ogbench.pointmaze_walker import PointmazeWalker
from transitive_rl.envs.ogbench.survey import read_maze

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MEDIUM = "pointmaze-medium-navigate-v0"


def generate(name, out, *arguments):
    main(["generate", name, "--out", str(out), *map(str, arguments)])
    files = [arrays_of(shard.path) for shard in open_collection(out).shards]
    return {key: np.concatenate([file[key] for file in files]) for key in files[0]}


def test_pointmaze_matches_the_statistics_of_ogbenchs_script(tmp_path):
    import ogbench

    generate(MEDIUM, tmp_path, "--episodes", 100)
    _, data, validation = ogbench.make_env_and_datasets(MEDIUM, dataset_path=str(tmp_path / f"{MEDIUM}.npz"))
    assert (len(data["actions"]), len(validation["actions"])) == (100_000, 10_000)
    assert np.linalg.norm(data["next_observations"] - data["observations"], axis=1).mean() == pytest.approx(
        0.190, abs=0.002
    )
    assert np.abs(data["actions"]).mean() == pytest.approx(0.61, abs=0.01)
    assert (np.abs(data["actions"]) == 1).mean() == pytest.approx(0.27, abs=0.01)
    assert not np.array_equal(data["observations"][:1000], validation["observations"][:1000])


def test_puzzle_matches_the_statistics_of_ogbenchs_script(tmp_path):
    data = generate("puzzle-3x3-play-v0", tmp_path, "--episodes", 3, "--workers", 2)
    lights = data["button_states"]
    assert lights.dtype == np.int64 and np.array_equal(lights, data["observations"][:, 20::4])
    assert np.array_equal(data["qpos"][:, :6], data["observations"][:, :6])  # Both are from before the step.
    assert np.diff(lights.reshape(3, 1001, 9), axis=1).any(axis=2).sum() / 3 == pytest.approx(31, abs=2)
    np.testing.assert_allclose(np.abs(data["actions"]).mean(axis=0), [0.29, 0.30, 0.31, 0.49, 0.07], atol=0.05)


@pytest.mark.parametrize("name", ["cube-double-play", "scene-play"])
def test_an_arms_episode_does_not_depend_on_the_one_before(name):
    from transitive_rl.envs.ogbench.arm_player import ArmPlayer

    player = ArmPlayer(find_task(name))
    first, _, again = (player.episode((seed,), 250) for seed in (0, 1, 0))
    np.testing.assert_equal(first, again)
    assert np.ptp(first["observations"][:, find_task(name).oracle_columns], axis=0).max() > 0.5


def test_skipping_physics_away_from_walls_changes_nothing():
    task = find_task("pointmaze-giant-navigate")
    fast, full = ([PointmazeWalker(task, skip).episode((seed,), 2001) for seed in range(5)] for skip in (True, False))
    np.testing.assert_equal(fast, full)
    assert any(episode["qvel"][1:].any() for episode in full), "no wall was touched"


def test_stitch_trajectories_go_four_cells(tmp_path):
    from transitive_rl.envs.ogbench.simulator import OGBenchSimulator

    task = find_task("pointmaze-large-stitch")
    paths = generate(task.dataset, tmp_path, "--episodes", 20)["observations"].reshape(20, 201, 2)
    env = OGBenchSimulator(task).env
    assert {env.get_oracle_subgoal(path[0], path[-1])[1][env.xy_to_ij(path[0])] for path in paths} == {4}
    assert not read_maze(task).walls[read_maze(task).cells(paths)].any()


def test_workers_sharding_and_resuming_change_nothing(tmp_path, capsys):
    whole = generate(MEDIUM, tmp_path / "whole", "--episodes", 60, "--workers", 1)
    sharded = [MEDIUM, tmp_path / "parts", "--episodes", 60, "--shard-episodes", 25, "--workers", 3]
    assert len(generate(*sharded, "--shards", "1-2")["actions"]) == 35 * 1001
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "parts").glob("*.npz")}
    np.testing.assert_equal(generate(*sharded), whole)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert not np.array_equal(
        generate(MEDIUM, tmp_path / "other", "--episodes", 1, "--seed", 1)["actions"], whole["actions"][:1001]
    )
    with pytest.raises(SystemExit):
        generate(*sharded, "--seed", 1)
    assert "another folder" in capsys.readouterr().err
    assert train_tiny(tmp_path / "run", f"data.path={tmp_path / 'parts'}").read_summary()["dataset"]["generated"]


def test_what_cannot_be_generated_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        generate("antsoccer-arena-navigate-v0", tmp_path)
    assert "trl-data fetch antsoccer-arena-navigate-v0" in capsys.readouterr().err
