"""A score follows from a run's config, data and code, whatever happened to its folder."""

import errno
import shutil
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import DATA, TINY, assert_same_state, files_of, finish, quick_evaluation, read_json, start, train_tiny

from transitive_rl.analysis.labels import group_runs
from transitive_rl.analysis.report import build_report
from transitive_rl.analysis.runs import find_runs
from transitive_rl.cli.evaluate import main as evaluate
from transitive_rl.cli.train import main
from transitive_rl.errors import Damaged, UserError
from transitive_rl.training.run_directory import RunDirectory
from transitive_rl.training.stored import load_agent

SAVING = ["train.checkpoint_every=10", "train.log_every=5", "train.device=cpu"]


def report_of(folder):
    unreadable = []
    return build_report(group_runs(find_runs([folder], unreadable.append)), unreadable)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train_tiny(tmp_path_factory.mktemp("finished"), *SAVING, "eval.episodes=1")


@pytest.fixture
def run(finished, tmp_path):
    return RunDirectory(shutil.copytree(finished.path, tmp_path / "run"))


schedules = st.tuples(st.sampled_from([4, 6, 8, 12]), st.sampled_from(["eval.times=1", "eval.times=2", "eval.every=2"]))


@settings(max_examples=5)
@given(first=schedules, second=schedules)
@example(first=(4, "eval.times=1"), second=(12, "eval.times=1"))
@example(first=(8, "eval.times=1"), second=(12, "eval.times=2"))
def test_a_continued_run_scores_as_an_unbroken_one_or_is_refused(tmp_path_factory, first, second):
    def train(folder, steps, evaluations):
        return train_tiny(
            folder, "agent=bc", "train.device=cpu", "eval.episodes=1", f"train.steps={steps}", evaluations
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("transitive_rl.training.examiner.Evaluator", lambda *_: ExitStack())
        patch.setattr("transitive_rl.training.examiner.evaluate_actor", quick_evaluation)
        patch.setattr("transitive_rl.training.examiner.draw_rollouts", lambda *_: None)
        run = train(tmp_path_factory.mktemp("continued"), *first)
        before = files_of(run)
        try:
            train(run.path, *second)
        except UserError as refusal:
            assert files_of(run) == before and ("too late" in str(refusal) or second[0] < first[0])
            assert (first, second) != ((4, "eval.times=1"), (12, "eval.times=1"))
        else:
            unbroken = train(tmp_path_factory.mktemp("unbroken"), *second)
            assert find_runs([run.path])[0].score == find_runs([unbroken.path])[0].score


DAMAGE = {
    "metrics.jsonl": [lambda t: t[: len(t) // 2], lambda t: "", lambda t: t.replace('"step": 20', '"step": 21')],
    "summary.json": [lambda t: t[:50], lambda t: t.replace('"step": 20', '"step": 30')],
    "config.yaml": [lambda t: t[:300], lambda t: t.replace("lam: 0.7", "lam: 0.6")],
}


@pytest.mark.parametrize(("name", "damage"), [(name, damage) for name in DAMAGE for damage in DAMAGE[name]])
def test_a_damaged_record_is_named_and_never_scored(name, damage, run, finished):
    file = run.path / name
    file.write_text(damage(file.read_text()))
    before = files_of(run)
    with pytest.raises(Damaged, match=name):
        train_tiny(run.path, *SAVING, "eval.episodes=1")
    shutil.copytree(finished.path, run.path.with_name("whole"))
    report = report_of(run.path.parent)
    assert files_of(run) == before and any(f"{file} is damaged" in problem for problem in report.problems)
    assert [found.directory.path.name for found in report.panels[0].groups[0].scored] == ["whole"]


def test_records_with_windows_line_ends_are_not_damaged(run):
    for name in DAMAGE:
        (run.path / name).write_bytes((run.path / name).read_bytes().replace(b"\n", b"\r\n"))
    assert find_runs([run.path])[0].status == "finished"


def test_format_1_with_lost_rows_is_not_scored(tmp_path):
    run = RunDirectory(shutil.copytree(DATA / "run-format-1", tmp_path / "run"))
    run.metrics_file.write_text("")
    assert find_runs([run.path])[0].status == "damaged"


def test_no_flipped_bit_in_a_checkpoint_changes_its_arrays_unnoticed(run):
    import jax

    from transitive_rl.training.checkpoints import Checkpoints

    state, file = load_agent(run.path).state, run.checkpoints / "20/state.npz"
    checkpoints, whole, noticed = Checkpoints(run.checkpoints, state), file.read_bytes(), 0
    for bit in np.random.default_rng(0).integers(8 * len(whole), size=100).tolist():
        file.write_bytes(whole[: bit // 8] + bytes([whole[bit // 8] ^ 1 << bit % 8]) + whole[bit // 8 + 1 :])
        try:
            jax.tree.map(np.testing.assert_array_equal, checkpoints.restore(20, "{}"), state)
        except Damaged as damage:
            noticed += "the one at step 10 is intact" in str(damage)
    assert noticed > 70


def test_lost_checkpoints_never_cost_a_finished_run_its_results(run, finished, tmp_path, capsys):
    longer = [*SAVING, "eval.episodes=1", "train.steps=30"]
    (run.checkpoints / "20/state.npz").write_bytes(b"PK")
    before = files_of(run)
    with pytest.raises(Damaged, match="step 10 is intact: move the later ones away"):
        train_tiny(run.path, *longer)
    assert files_of(run) == before

    shutil.rmtree(run.checkpoints / "20")
    with pytest.raises(SystemExit):
        evaluate([f"run={run.path}"])
    assert "ask for it with step=10" in capsys.readouterr().err

    bare = RunDirectory(shutil.copytree(run.path, tmp_path / "bare", ignore=shutil.ignore_patterns("checkpoints")))
    with pytest.raises(Damaged, match="no checkpoint to go on from"):
        train_tiny(bare.path, *longer)
    assert bare.read_rows() == finished.read_rows() and bare.read_summary()["status"] == "finished"

    train_tiny(run.path, *longer)
    assert run.read_rows()[:4] == finished.read_rows() and [row["step"] for row in run.read_rows()[4:]] == [25, 30]
    assert run.read_summary()["earlier_results"][0]["success"] == finished.read_summary()["success"]
    assert_same_state(run, train_tiny(tmp_path / "unbroken", *SAVING, "train.steps=30"))


def test_evaluate_overwrites_no_record_and_compare_says_that_it_is_not_used(run, capsys):
    before = files_of(run)
    for argument, message in [
        *((f"out={run.path / name}", "name another file") for name in (*DAMAGE, "episodes/20.json", "rollouts.png")),
        ("policy.alpha=64", "policy.alpha is fixed by the run's training"),
        ("policy.samples=64", "only policy.kind=rejection reads it"),
    ]:
        with pytest.raises(SystemExit):
            evaluate([f"run={run.path}", argument])
        assert message in capsys.readouterr().err
    assert files_of(run) == before
    evaluate([f"run={run.path}", "eval.seed=7"])
    assert any("trl-evaluate" in problem for problem in report_of(run.path).problems)


def test_each_seed_has_its_own_episodes_unless_they_are_fixed(tmp_path):
    for name, overrides in {"own": [], "fixed": ["eval.seed=0"]}.items():
        run = train_tiny(tmp_path / name, "agent=bc", "seed=3", "eval.episodes=1", *overrides)
        assert read_json(run.episodes_file(20))["eval_seed"] == (3 if name == "own" else 0)
    stored = load_agent(tmp_path / "own")
    goals = [stored.evaluate(stored.config.eval.model_copy(update={"seed": s})).traces[1, 0].goal for s in (None, 3, 0)]
    assert goals[0].tolist() == goals[1].tolist() != goals[2].tolist()


def test_a_full_disk_ends_in_one_line_and_the_run_goes_on_afterwards(tmp_path, monkeypatch, capsys):
    save = np.savez

    def fill_up(file, **arrays):
        if (tmp_path / "checkpoints/10").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        save(file, **arrays)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(np, "savez", fill_up)
        main([*TINY, *SAVING, f"run_dir={tmp_path}"])
    assert "No space left on device); free some space" in capsys.readouterr().err.splitlines()[-1]
    assert train_tiny(tmp_path, *SAVING).read_summary()["status"] == "finished"


def test_a_dead_worker_ends_in_one_line(tmp_path, monkeypatch, capsys):
    from transitive_rl.evaluation.evaluator import Evaluator

    evaluate = Evaluator.evaluate
    monkeypatch.setattr(Evaluator, "evaluate", lambda e, *a: e._workers._processes[0].kill() or evaluate(e, *a))
    with pytest.raises(SystemExit):
        main([*TINY, "eval.episodes=1", f"run_dir={tmp_path}"])
    assert "repeat the command" in capsys.readouterr().err and load_agent(tmp_path).step == 20


def test_two_plans_cannot_both_fill_one_folder(tmp_path):
    command = ["generate", "pointmaze-medium-navigate-v0", "--episodes", 50, "--workers", 1, "--out", tmp_path]
    endings = sorted(map(finish, [start("trl-data", *command, "--seed", seed) for seed in (0, 1)]))
    assert [code for code, _ in endings] == [0, 1] and "another folder" in endings[1][1]


def test_a_job_for_the_cpu_starts_no_other_platform():
    code = "from transitive_rl.cli.jax_setup import *; start_only('cpu'); import jax; print(jax.devices()[0].platform)"
    assert subprocess.check_output(["env", "JAX_PLATFORMS=cuda,cpu", sys.executable, "-c", code], text=True) == "cpu\n"
