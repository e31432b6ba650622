"""The simulators must move as they did when OGBench's data was made."""

import json
import shutil
import tomllib
import zipfile

import numpy as np
import pytest
from packaging.requirements import Requirement
from support import DATA, POINTMAZE, PUZZLE, ROOT, read_json, train_tiny

from transitive_rl.analysis.labels import group_runs
from transitive_rl.analysis.runs import find_runs
from transitive_rl.cli.compose import load_config
from transitive_rl.cli.data import main
from transitive_rl.datasets import sources
from transitive_rl.datasets.ogbench import sets
from transitive_rl.datasets.ogbench.protocols import Protocol
from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator
from transitive_rl.errors import UserError
from transitive_rl.training.stored import load_agent

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("name", ["antmaze-medium-navigate", "humanoidmaze-medium-navigate", "puzzle-3x3-play"])
def test_one_step_is_that_of_mujoco_3_1_6(name):
    """MuJoCo 4.2 is off by 0.5 for the ant, and by 0.05 for the arm."""
    task = find_task(name)
    stored, simulator = read_json(DATA / "physics.json")[task.environment], OGBenchSimulator(task)
    simulator.reset(0, 1, 0)
    simulator.env.set_state(*map(np.array, stored["state"]))
    simulator.step(np.array(stored["action"]))
    np.testing.assert_allclose(simulator.env.data.qvel, stored["next_qvel"], atol=1e-5)


def test_every_way_of_installing_gets_that_physics():
    dependencies = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    (mujoco,) = (requirement.specifier for requirement in dependencies if requirement.name == "mujoco")
    assert list(mujoco.filter(["3.4.0", "3.5.0", "4.2.0"])) == ["3.4.0"]


def test_a_mujoco_that_was_upgraded_afterwards_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("transitive_rl.envs.ogbench.physics.version", lambda _: "3.5.0")
    with pytest.raises(UserError, match=r"pip install 'mujoco<3\.5'"):
        train_tiny(tmp_path / "run", "env=puzzle-4x5", f"data.path='{PUZZLE}'", "eval.episodes=1")
    with pytest.raises(SystemExit):
        main(["generate", "antmaze-large-navigate-v0", "--out", str(tmp_path / "data")])
    assert "MuJoCo 3.5.0 moves antmaze-large differently" in capsys.readouterr().err


def test_data_of_other_physics_opens_but_is_not_added_to(tmp_path, capsys):
    command = ["generate", "puzzle-3x3-play-v0", "--episodes", "2", "--shard-episodes", "1", "--out", str(tmp_path)]
    shard = shutil.copy(PUZZLE, tmp_path / "puzzle-3x3-play-v0-000.npz")
    stamp = {"generator": "transitive-rl", "format": 1, "dataset": "puzzle-3x3-play-v0", "seed": 0, "stream": 0}
    with zipfile.ZipFile(shard, "a") as archive:
        archive.comment = json.dumps(stamp | {"episodes": [0, 1], "mujoco": "4.2.0"}).encode()
    with pytest.raises(SystemExit):
        main(command)
    assert "other physics of MuJoCo 4.2.0" in capsys.readouterr().err
    config = load_config(["env=puzzle-4x5", f"data.path={shard}"])
    assert sources.obtain(config).files.rows == 2002
    assert "made with MuJoCo 4.2.0" in capsys.readouterr().err


def test_new_runs_leave_an_old_cache_alone_and_a_stored_run_keeps_its_data(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(sets, "protocol", lambda _: Protocol(2, 1001, 1000))
    old = tmp_path / "transitive-rl/generated-1" / POINTMAZE.stem
    old.mkdir(parents=True)
    shutil.copy(POINTMAZE, old)
    config = load_config()
    assert sources.obtain(config).files.rows == 2002
    assert sources.obtain(config, {"dataset": {"generated": True, "path": str(old)}}).files.rows == 10_010


def test_a_run_scored_with_other_physics_opens_but_is_not_continued_or_pooled(tmp_path):
    settings = ["env=puzzle-4x5", f"data.path='{PUZZLE}'"]
    old, _ = (train_tiny(tmp_path / str(seed), *settings, f"seed={seed}") for seed in (0, 1))
    old.update_summary(versions={"mujoco": "4.2.0"})
    assert load_agent(old.path).step == 20
    with pytest.raises(UserError, match=r"scored with MuJoCo 4\.2\.0"):
        train_tiny(old.path, *settings)
    (panel,) = group_runs(find_runs([tmp_path]))
    assert ["MuJoCo 4.2.0" in group.label for group in panel.groups].count(True) == 1 and len(panel.groups) == 2
