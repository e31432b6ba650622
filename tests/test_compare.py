import csv
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA

from transitive_rl.analysis import statistics
from transitive_rl.analysis.grouping import group_runs
from transitive_rl.analysis.report import build_report
from transitive_rl.analysis.runs import find_runs
from transitive_rl.cli.compare import main
from transitive_rl.cli.compose import load_config
from transitive_rl.sweeps.job import Job
from transitive_rl.training.run_directory import RunDirectory


def arrays(*samples):
    return [np.array(sample, float) for sample in samples]


def test_means_and_intervals_worked_by_hand():
    # Of four draws from (0, 0, 0, 100), none is 100 in 32% of resamples, three or more in 5.1%, all four in 0.4%.
    assert statistics.mean(arrays([0, 0, 0, 100])) == (25, 0, 75)
    assert statistics.mean(arrays([10, 10, 10], [20, 40])) == (20, 15, 25)
    assert statistics.mean(arrays([10], [20, 40])) == (20, None, None)
    assert statistics.interquartile_mean(arrays([0, 10, 20, 30], [40, 50, 60, 1000])).value == 35
    np.testing.assert_array_equal(statistics.band(np.array([[0, 5], [0, 5], [0, 5], [100, 5]])), [[0, 5], [75, 5]])


def test_the_lead_over_the_best_rival_worked_by_hand():
    ours, rivals = arrays([50, 50], [50, 50]), [arrays([40, 40], [10, 10]), arrays([20, 20], [60, 60])]
    assert statistics.lead(ours, rivals, best_by_task=True) == (0, 0, 0)
    assert statistics.lead(ours, rivals, best_by_task=False) == (15, 15, 15)
    # The second rival is the worse on average, but the better in a quarter of the resamples.
    assert statistics.lead(arrays([50, 50]), [arrays([40, 40], [0, 60])], True) == (10, -10, 10)


@given(st.lists(st.floats(0, 100), min_size=2, max_size=8))
def test_an_interval_holds_its_mean_and_stays_within_the_scores(scores):
    value, low, high = statistics.mean(arrays(scores))
    assert min(scores) - 1e-9 <= low <= value + 1e-9 <= high + 2e-9 <= max(scores) + 3e-9


def record(folder, overrides, curves, status="finished", fingerprint="abc", first_seed=0):
    """Made-up runs, one for each curve."""
    base = load_config([*overrides.split(), f"sweep_dir='{folder}'"])
    for seed, curve in enumerate(curves, first_seed):
        config = base.model_copy(update={"seed": seed})
        run = RunDirectory.of(config)
        dataset = {"rows": 5000, "generated": True, "fingerprint": fingerprint}
        run.update_summary(status=status, step=len(curve), precision="float32", dataset=dataset, error="boom")
        run.write_config(config)
        rows = [{"step": step, "eval/success": success} for step, success in enumerate(curve, 1)]
        run.metrics_file.write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"step": 9, "eval/success"')


def lines_of(*folders):
    report = build_report(group_runs(find_runs(folders)))
    return {(line.method, line.statistic, line.task.split("-navigate")[0]): line for line in report.lines}, report


def test_the_reporting_rule_and_results_across_tasks(tmp_path):
    record(tmp_path, "env=pointmaze-medium", [[0.0, 0.3, 0.6, 0.9], [0.4]])
    record(tmp_path, "env=pointmaze-large", [[0.1], [0.1]])
    for env, n, success in [("medium", 1, 0.2), ("medium", 5, 0.3), ("large", 1, 0.4), ("large", 5, 0.0)]:
        record(tmp_path, f"env=pointmaze-{env} agent=td agent.n={n}", [[success]] * 2)
    record(tmp_path, "env=pointmaze-large agent=mc", [[0.7]])
    lines, report = lines_of(tmp_path, next(tmp_path.iterdir()))  # A run that is named twice counts once.
    assert lines["TRL", "mean", "pointmaze-medium"].estimate == pytest.approx((50, 40, 60))
    assert lines["TRL", "mean", "all tasks"].estimate.value == pytest.approx(30)
    assert lines["TRL", "interquartile mean", "all tasks"].estimate.value == pytest.approx(25)
    assert lines["TRL", "minus each task's best TD-n", "all tasks"].estimate == pytest.approx((-5, -10, 0))
    assert lines["TRL", "minus the best single TD-n", "all tasks"].note == "best: TD-1"
    assert lines["MC", "mean", "pointmaze-large"].estimate == (70, None, None)
    assert any("MC has no result across tasks" in problem for problem in report.problems)


def test_only_seeds_are_averaged_and_labels_say_what_differs(tmp_path):
    record(tmp_path, "", [[0.1]])
    record(tmp_path, "eval.workers=7 wandb.project=x", [[0.3]], first_seed=1)
    record(tmp_path, "agent.lam=0.1", [[0.5]])
    record(tmp_path / "other", "", [[0.7]], fingerprint="xyz")
    record(tmp_path, "agent=mc", [[0.9]])
    record(tmp_path, "agent=td agent.expectile=0.9 env.goals=state", [[1.0]])
    assert {key[0]: round(line.estimate.value) for key, line in lines_of(tmp_path)[0].items()} == {
        "TRL (lam=0.7, data=5,000 rows #abc)": 20,
        "TRL (lam=0.1, data=5,000 rows #abc)": 50,
        "TRL (lam=0.7, data=5,000 rows #xyz)": 70,
        "MC": 90,
        "TD-1 (env.goals=state, expectile=0.9)": 100,
    }


def test_a_sweep_in_progress(tmp_path):
    record(tmp_path, "", [[0.8], [0.6]])
    record(tmp_path, "", [[0.0]], status="running", first_seed=2)
    record(tmp_path, "", [[0.0]], status="failed", first_seed=3)
    record(tmp_path / "copy", "", [[0.8]])
    record(tmp_path, "agent=mc", [[0.2], []], status="running")
    for overrides in (["seed=4"], ["agent=td"]):
        Job.of(load_config([*overrides, f"sweep_dir='{tmp_path}'"]), "planned").write_note()
    lines, report = lines_of(tmp_path)
    td, mc, trl = lines.values()
    assert (trl.estimate.value, trl.seeds, trl.note) == (70, "0, 1", "unfinished: 2; failed: 3; missing: 4")
    assert mc.estimate == (20, None, None) and mc.note.startswith("provisional")
    assert (td.estimate, td.note) == (None, "missing: 0")
    assert all(text in "\n".join(report.problems) for text in ("failed (boom)", "repeats a seed", "missing seed 2-4"))
    main([str(tmp_path)])
    assert (tmp_path / "comparison/success.pdf").read_bytes().startswith(b"%PDF")


def test_every_output_is_written_and_users_text_stays_text(tmp_path, capsys):
    label = r"=a_b|$\frac&[/red]%"
    record(tmp_path, f"agent.label='{label}'", [[0.25], [0.75]])
    shutil.copytree(DATA / "run-format-1", tmp_path / "real")
    main([str(tmp_path), "--out", str(tmp_path / "out")])
    assert label in capsys.readouterr().out
    written = {path.name for path in (tmp_path / "out").iterdir()}
    figures = ("success", "curves", "distances", "map-pointmaze-medium-navigate-v0")
    assert written == {f"{name}.{kind}" for name in figures for kind in ("png", "pdf")} | {
        "results.md",
        "results.tex",
        "results.csv",
    }
    texts = {kind: (tmp_path / f"out/results.{kind}").read_text() for kind in ("md", "tex", "csv")}
    assert r"=a\_b\|\$\\frac\&[/red]%" in texts["md"]
    assert r"=a\_b\textbar{}\$\textbackslash{}frac\&{[}/red{]}\%" in texts["tex"]
    row = next(row for row in csv.DictReader(texts["csv"].splitlines()) if row["method"].startswith("'" + label))
    assert [float(row[key]) for key in ("success", "low", "high")] == [50, 25, 75]
    for text in texts.values():
        assert "5,000 generated rows, oracle goals" in text and "last three evaluations" in text and "0, 1" in text


def test_an_empty_folder_is_an_error(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([str(tmp_path)])
    assert "found no run" in capsys.readouterr().err


def test_unlike_experiments_are_neither_rivals_nor_silently_pooled(tmp_path):
    medium, large = "env=pointmaze-medium train.steps=1000", "env=pointmaze-large"
    record(tmp_path, medium, [[0.3]])
    record(tmp_path, f"{medium} agent=td", [[0.2]])
    record(tmp_path, f"{medium} agent=td agent.n=25", [[0.9]], status="running")
    record(tmp_path, f"{medium} agent=td agent.n=5 train.steps=9999", [[0.8]])
    record(tmp_path, large, [[0.5], [0.5, 0.5]])
    Job.of(load_config([large, "agent.lam=5", f"sweep_dir='{tmp_path}'"]), "cancelled").write_note()
    (tmp_path / ".sweep/job-damaged.json").write_text("{")
    lines, _ = lines_of(tmp_path)
    lead = lines["TRL", "minus the best TD-n", "pointmaze-medium"]
    assert (lead.estimate.value, lead.note) == (10, "best: TD-1; without TD-25 (no finished seed)")
    assert "differ in train.steps" in lines["TRL", "mean", "all tasks"].note
    assert "different steps" in lines["TRL", "mean", "pointmaze-large"].note


def test_a_baselines_published_settings_are_part_of_its_name(tmp_path):
    for env in ("pointmaze-large", "puzzle-4x5"):
        for agent in ("iql", "crl", "bc", "fbc", "nstep", "trl_plus", "trl"):
            record(tmp_path, f"env={env} agent={agent}", [[0.5]])
    lines, report = lines_of(tmp_path)
    assert {method for method, _, _ in lines} == {"IQL", "CRL", "BC", "FBC", "NS-25", "TRL+", "TRL"}
    assert not report.problems
    record(tmp_path, "env=puzzle-3x3 agent=iql policy.alpha=0.003", [[0.5]])  # Right for pointmaze, not here.
    assert "IQL (policy.alpha=0.003)" in {method for method, _, _ in lines_of(tmp_path)[0]}
