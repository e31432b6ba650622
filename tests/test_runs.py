"""Run directories: resuming, refusing, signals and failure."""

import shutil
import signal

import jax
import numpy as np
import pytest
from support import (
    DATA,
    POINTMAZE,
    TINY,
    arrays_of,
    assert_same_state,
    files_of,
    finish,
    read_json,
    start,
    succeed,
    train_tiny,
    untimed_rows,
    wait_until,
    write_shards,
)

from transitive_rl.cli.compose import load_config
from transitive_rl.cli.train import main
from transitive_rl.errors import Diverged, UserError
from transitive_rl.training.learner import Learner
from transitive_rl.training.run_directory import RunDirectory
from transitive_rl.training.stored import load_agent

CPU = "train.device=cpu"  # Bitwise repeatability is promised there.


def test_the_record_of_a_run(tmp_path):
    run = train_tiny(tmp_path, "train.log_every=8", "train.checkpoint_every=1000", "eval.every=1000", "eval.episodes=1")
    rows, summary = run.read_rows(), run.read_summary()
    assert [row["step"] for row in rows] == [8, 16, 20]
    assert {"train/value_loss", "validation/value_loss", "time/updates_per_second"} <= rows[0].keys()
    assert (summary["format"], summary["status"], summary["step"]) == (3, "finished", 20)
    assert summary["success"] == rows[-1]["eval/success"] == read_json(run.episodes_file(20))["success"]
    assert summary["dataset"]["rows"] == 10_010 and not summary["dataset"]["generated"]
    assert {"jax", "mujoco"} <= summary["versions"].keys() and {"git_commit", "device", "precision"} <= summary.keys()
    assert run.picture_file.read_bytes().startswith(b"\x89PNG") and load_agent(tmp_path).step == 20


def test_sigkill_and_signals_end_where_an_unbroken_run_does(tmp_path, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "")  # As users compile it.
    shards = write_shards(tmp_path / "shards")
    settings = [CPU, f"data.path={shards}", "data.window=2", "data.interval=700", "train.steps=12000"]
    settings += ["train.log_every=500", "train.checkpoint_every=2000", "eval.episodes=1", "eval.every=6000"]
    unbroken, broken = RunDirectory(tmp_path / "unbroken"), RunDirectory(tmp_path / "broken")
    succeed("train.py", *TINY, *settings, f"run_dir={unbroken.path}")
    command = ["train.py", *TINY, *settings, f"run_dir={broken.path}"]

    def reached(step):
        return lambda: any(row["step"] >= step for row in broken.read_rows())

    process = start(*command)
    wait_until(reached(2500), process)
    process.send_signal(signal.SIGSTOP)
    with pytest.raises(UserError, match="another process is training"):
        train_tiny(broken.path, *settings)
    process.kill()
    finish(process)
    with broken.metrics_file.open("a") as file:
        file.write('{"step": 99')  # Killed in the middle of a row.

    for number, condition in [(signal.SIGTERM, (broken.checkpoints / "6000").exists), (signal.SIGINT, reached(8500))]:
        process = start(*command)
        wait_until(condition, process)
        process.send_signal(number)
        code, output = finish(process)
        assert code == 128 + number and "Traceback" not in output
        assert f"Saved at step {load_agent(broken.path).step:,}" in output
        assert load_agent(broken.path).step >= broken.read_rows()[-1]["step"]
        assert broken.read_summary()["status"] == "running"

    assert "Resuming" in succeed(*command)
    assert_same_state(broken, unbroken)
    assert untimed_rows(broken) == untimed_rows(unbroken)
    assert read_json(broken.episodes_file(6000)) == read_json(unbroken.episodes_file(6000))


def test_evaluation_logging_and_extension_do_not_change_training(tmp_path):
    plain = train_tiny(tmp_path / "plain", CPU)
    busy = [CPU, "eval.episodes=1", "eval.seed=5", "train.log_every=3", "train.checkpoint_every=2"]
    train_tiny(tmp_path / "busy", *busy, "train.steps=7")
    extended = train_tiny(tmp_path / "busy", *busy, "eval.workers=2", "wandb.project=other")
    assert_same_state(plain, extended)
    assert [row["step"] for row in extended.read_rows()] == [3, 6, 7, 9, 12, 15, 18, 20]
    assert sorted(path.name for path in extended.checkpoints.iterdir()) == ["16", "18", "20", "7"]
    assert untimed_rows(train_tiny(tmp_path / "other", CPU, "seed=1")) != untimed_rows(plain)


def test_a_finished_run_is_left_alone_and_other_experiments_are_refused(tmp_path):
    data = shutil.copy(POINTMAZE, tmp_path / "moved.npz")
    run = train_tiny(tmp_path / "run", "train.precision=float32")
    before = files_of(run)
    train_tiny(run.path, f"data.path={data}", "train.precision=auto")
    np.savez(data, **{key: values[:5005] for key, values in arrays_of(POINTMAZE).items()})
    for overrides, message in [
        (["seed=1"], r"seed=0 \(not 1\)"),
        (["agent=mc"], "agent.name=trl"),
        (["eval.episodes=3"], "eval.episodes=0"),
        (["train.precision=mixed"], "train.precision=float32"),
        (["train.steps=10"], "already at step 20"),
        ([f"data.path={data}"], "other data"),
        ([f"data.path={data}", "train.steps=30"], "other data"),
    ]:
        with pytest.raises(UserError, match=message):
            train_tiny(run.path, *overrides)
    assert files_of(run) == before


def test_someone_elses_folder_is_not_overwritten(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(UserError, match="is not a run"):
        train_tiny(tmp_path)
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_default_directories_follow_the_experiment():
    def path(*overrides):
        return RunDirectory.of(load_config(overrides)).path

    assert path() == path("eval.workers=3", "wandb.mode=disabled", "train.log_every=7")
    assert path("seed=1").parent == path().parent
    assert len({path(), path("seed=1"), path("agent.lam=0.1"), path("train.steps=5"), path("agent=td")}) == 5


def test_odd_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(POINTMAZE, tmp_path / "données (1).npz")
    main([*TINY, "data.path=~/données (1).npz", "run_dir=~/my run [a], it's"])
    assert load_agent(tmp_path / "my run [a], it's").step == 20


def test_a_real_divergence_fails_the_run(tmp_path):
    with pytest.raises(Diverged):
        train_tiny(tmp_path, "train.learning_rate=1e30")
    assert RunDirectory(tmp_path).read_summary()["status"] == "failed"


def test_non_finite_parameters_never_replace_a_good_checkpoint(tmp_path, monkeypatch):
    update = Learner.update

    def poisoned(self, state, dataset, start, stop, numbers):
        state, finite = update(self, state, dataset, start, stop, numbers)
        return state._replace(
            params=jax.tree.map(lambda leaf: leaf * (np.nan if stop >= 15 else 1), state.params)
        ), finite

    monkeypatch.setattr(Learner, "update", poisoned)
    with pytest.raises(Diverged):
        train_tiny(tmp_path, "train.checkpoint_every=5", "train.keep_checkpoints=1")
    stored = load_agent(tmp_path)
    assert stored.step == 10 and all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(stored.state))
    assert RunDirectory(tmp_path).read_summary()["status"] == "failed"


def test_a_bad_shard_in_mid_run_loses_no_training(tmp_path):
    shards = write_shards(tmp_path / "shards")
    last = sorted(shards.iterdir())[np.random.default_rng(0).permutation(5)[-1]]
    arrays = arrays_of(last)
    arrays["actions"][7] = np.nan
    np.savez(last, **arrays)
    with pytest.raises(UserError, match=f"{last.name}: `actions` has a non-finite value in row 7"):
        train_tiny(tmp_path / "run", f"data.path={shards}", "data.window=1", "data.interval=3")
    assert load_agent(tmp_path / "run").step == 12


@pytest.mark.parametrize("released", ["run-format-1", "run-format-2", "run-format-3"])
def test_a_run_in_a_released_format_still_opens_and_resumes(released, tmp_path):
    run = RunDirectory(shutil.copytree(DATA / released, tmp_path / "run"))
    action = load_agent(run.path).policy()([1.0, 2.0], [20.0, 20.0])
    np.testing.assert_allclose(action, read_json(run.path / "expected_action.json"), atol=1e-5)
    from transitive_rl.training.train import train

    old = run.read_config()
    changes = {"run_dir": str(run.path), "data": old.data.model_copy(update={"path": str(POINTMAZE)})}
    train(old.model_copy(update=changes | {"train": old.train.model_copy(update={"steps": 30})}))
    assert [row["step"] for row in run.read_rows()] == [20, 30]


def test_newer_or_mismatched_files_are_refused(tmp_path):
    run = RunDirectory(shutil.copytree(DATA / "run-format-1", tmp_path / "run"))
    run.config_file.write_text(run.config_file.read_text().replace("width: 4", "width: 8"))
    with pytest.raises(UserError, match="does not fit the networks"):
        load_agent(run.path)
    run.update_summary(format=99)
    with pytest.raises(UserError, match="newer release"):
        load_agent(run.path)
