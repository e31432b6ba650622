"""Evaluation beside training. The evaluation of step 10 lasts until the test lets it end."""

import os
import shutil
import signal
import threading
import time
from contextlib import ExitStack

import pytest
from support import assert_same_state, quick_evaluation, train_tiny, untimed_rows

from transitive_rl.envs.workers import WorkerError
from transitive_rl.errors import Interrupted
from transitive_rl.training import examiner, loop, recorder
from transitive_rl.training.learner import Learner
from transitive_rl.training.run_directory import RunDirectory

SETTINGS = ["agent=bc", "eval.episodes=1", "eval.times=2", "train.log_every=1", "train.checkpoint_every=5"]


@pytest.fixture
def unbroken(tmp_path, monkeypatch):
    monkeypatch.setattr(examiner, "Evaluator", lambda *_: ExitStack())
    monkeypatch.setattr(examiner, "evaluate_actor", quick_evaluation)
    monkeypatch.setattr(examiner, "draw_rollouts", lambda *_: None)
    monkeypatch.setattr(loop, "core_count", lambda: 1)  # So it stops for each evaluation.
    return train_tiny(tmp_path / "unbroken", *SETTINGS)


def train_past_the_evaluation(folder, at_step_17, then=lambda: None):
    reached, update = threading.Event(), Learner.update

    def slow_evaluation(evaluator, actor, seed, nodes, progress, raise_if_stopped):
        assert reached.wait(60), "training stopped for the evaluation"
        raise_if_stopped()
        then()
        return quick_evaluation(evaluator, actor)

    def watched_update(self, state, dataset, start, stop, numbers):
        if start == 17:
            at_step_17()
            reached.set()
        return update(self, state, dataset, start, stop, numbers)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "core_count", lambda: 8)
        patch.setattr(examiner, "evaluate_actor", slow_evaluation)
        patch.setattr(Learner, "update", watched_update)
        return train_tiny(folder, *SETTINGS)


def assert_goes_on_from_step_10(folder, unbroken):
    run = RunDirectory(folder)
    assert sorted(int(path.name) for path in run.checkpoints.iterdir()) == [5, 10] and len(run.read_rows()) == 9
    train_tiny(folder, *SETTINGS)
    assert_same_state(run, unbroken)
    assert untimed_rows(run) == untimed_rows(unbroken)


def test_the_results_are_the_same_and_a_kill_loses_no_evaluation(tmp_path, unbroken):
    run = train_past_the_evaluation(tmp_path / "run", lambda: shutil.copytree(tmp_path / "run", tmp_path / "killed"))
    assert untimed_rows(run) == untimed_rows(unbroken)
    assert sorted(path.name for path in run.checkpoints.iterdir()) == ["10", "15", "20"]
    assert_goes_on_from_step_10(tmp_path / "killed", unbroken)


def test_a_signal_saves_the_step_under_evaluation(tmp_path, unbroken):
    with pytest.raises(Interrupted):
        train_past_the_evaluation(tmp_path / "run", lambda: os.kill(os.getpid(), signal.SIGTERM))
    assert_goes_on_from_step_10(tmp_path / "run", unbroken)


def test_a_dead_simulator_saves_the_step_under_evaluation(tmp_path, unbroken):
    def die():
        raise WorkerError("died")

    with pytest.raises(WorkerError):
        train_past_the_evaluation(tmp_path / "run", lambda: None, die)
    assert_goes_on_from_step_10(tmp_path / "run", unbroken)


def test_training_waits_for_an_evaluation_that_is_overdue(tmp_path, unbroken, monkeypatch):
    run, rows_at_step, update = RunDirectory(tmp_path / "run"), {}, Learner.update
    monkeypatch.setattr(loop, "core_count", lambda: 8)
    monkeypatch.setattr(recorder, "MOST_SECONDS_AHEAD", -1)
    monkeypatch.setattr(examiner, "evaluate_actor", lambda *a: time.sleep(0.2) or quick_evaluation(*a))
    monkeypatch.setattr(Learner, "update", lambda *a: rows_at_step.update({a[3]: len(run.read_rows())}) or update(*a))
    train_tiny(run.path, *SETTINGS)
    assert rows_at_step == {step: step for step in range(20)}
