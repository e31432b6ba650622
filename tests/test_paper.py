"""From runs to what a paper shows: tidy data, chosen settings, the table and the figures."""

import io
import json
import re
import shlex

import matplotlib
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import record
from matplotlib.figure import Figure
from support import ROOT, TINY, read_json

import transitive_rl
from transitive_rl.analysis import figures
from transitive_rl.analysis.labels import group_runs, labelled
from transitive_rl.analysis.notation import figure_text, latex
from transitive_rl.analysis.paper_table import PaperTable
from transitive_rl.analysis.report import build_report
from transitive_rl.analysis.runs import find_runs
from transitive_rl.analysis.selection import Selection
from transitive_rl.analysis.setting_figures import heat_map, success_by_n
from transitive_rl.analysis.style import PAPER_STYLE, Style
from transitive_rl.analysis.value_figures import distances
from transitive_rl.cli import compare, evaluate, status, train
from transitive_rl.evaluation.value_plots import draw_values

# Success of seeds 0 to 3. Seeds 0 and 1 prefer the setting that is worse on the others.
GRID = {
    "agent.expectile=0.7": [0.5, 0.5, 0.9, 0.9],
    "agent.expectile=0.9": [0.6, 0.6, 0.2, 0.4],
    "agent=mc": [0.0, 0.0, 0.1, 0.3],
    "agent=td agent.n=1 agent.expectile=0.7": [0.1, 0.1, 0.1, 0.1],
    "agent=td agent.n=1 agent.expectile=0.9": [0.2, 0.2, 0.0, 0.0],
    "agent=td agent.n=10 agent.expectile=0.7": [0.4, 0.2, 0.5, 0.7],
    "agent=td agent.n=10 agent.expectile=0.9": [0.0, 0.4, 0.8, 0.8],
}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    for overrides, scores in GRID.items():
        record(folder, overrides, [[score] for score in scores])
    return folder


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(figures, "drawing_works", lambda *_: [])


def report_of(folder, keys=None, seeds=(0, 1)):
    panels = group_runs(find_runs([folder]))
    if not keys:
        return build_report(panels)
    selection = Selection(keys, seeds)
    chosen, _ = selection.apply({panel.task: panel.groups for panel in panels})
    return build_report(labelled(chosen), selection=selection)


def means_of(report):
    lines = [line for line in report.lines if line.statistic == "mean"]
    return {line.method: (line.estimate and round(line.estimate.value), line.note) for line in lines}


def test_tidy_data_and_both_rules(tmp_path, no_figures):
    record(tmp_path, "agent=td agent.n=5", [[0.9, 0.1, 0.2, 0.6]])
    record(tmp_path, "", [[0.5]], status="running")
    compare.main([str(tmp_path), "--score", "last"])
    runs, curves = (pd.read_csv(tmp_path / f"comparison/{name}.csv") for name in ("runs", "curves"))
    assert runs["score"].tolist() == pytest.approx([60, float("nan")], nan_ok=True)
    assert "TD-5," in (text := (tmp_path / "comparison/runs.csv").read_text()) and ",5.0," not in text
    frame = transitive_rl.load_results(tmp_path)
    assert frame.columns.tolist() == runs.columns.tolist() and frame["score"][0] == pytest.approx(30)
    assert transitive_rl.load_results(tmp_path, score="last")["score"][0] == pytest.approx(60)
    pd.testing.assert_frame_equal(transitive_rl.load_curves(tmp_path), curves)
    joined = curves.merge(runs[["path", "agent.n"]]).dropna(subset="agent.n")
    assert joined[["step", "success"]].to_numpy().tolist() == [[300, 90], [600, 10], [900, 20], [1200, 60]]


def test_settings_are_chosen_on_some_seeds_and_reported_on_the_others(grid, tmp_path, no_figures):
    assert means_of(report_of(grid, ["agent.expectile"])) == {
        "TD-1 (expectile=tuned)": (0, "expectile=0.9, best of 2 settings"),
        "TD-10 (expectile=tuned)": (60, "expectile=0.7, best of 2 settings"),
        "MC": (20, "given 1 setting"),
        "TRL (expectile=tuned)": (30, "expectile=0.9, best of 2 settings"),
    }
    both = report_of(grid, ["agent.expectile", "agent.n"])
    assert means_of(both)["TD-n (expectile=tuned)"] == (60, "expectile=0.7, n=10, best of 4 settings")
    assert both.lines[-1].estimate.value == pytest.approx(-30) and {line.seeds[0] for line in both.lines} == {(2, 3)}
    compare.main([str(grid), "--select", "agent.expectile", "--select-seeds", "0,1", "--out", str(tmp_path)])
    chosen = pd.read_csv(tmp_path / "selection.csv").set_index("method")
    assert chosen["selection_success"]["TRL"] == 50 and chosen["reported_as"].count() == 4
    assert "best mean on seeds 0, 1" in (tmp_path / "table.tex").read_text()
    assert "Settings given: 1 to MC; 2 to TD-1" in (tmp_path / "table.md").read_text()


def test_selection_on_each_task_with_a_failure_and_a_follower(tmp_path):
    for env, narrow, wide in [("pointmaze-medium", 0.1, 0.3), ("pointmaze-large", 0.7, 0.5)]:
        record(tmp_path, f"env={env} network.width=8", [[narrow]] * 2)
        record(tmp_path, f"env={env} network.width=16", [[wide]] * 2)
    record(tmp_path, "env=pointmaze-large network.width=32", [[1.0]], status="failed")
    record(tmp_path, "env=pointmaze-large network.width=32", [[1.0]], first_seed=1)
    report = report_of(tmp_path, ["network.width"], [0])
    large, medium, mean, _ = report.lines
    assert [line.estimate.value for line in (large, medium, mean)] == pytest.approx([70, 30, 50])
    assert large.note.startswith("network.width=8, best of 3 settings, 1 of them left out")
    assert "network.width=tuned" in report.conditions
    assert means_of(report_of(tmp_path, ["network.width"], [0, 1]))["TRL"][1].endswith("no other seed to report")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--select agent.expectile", "go together"),
        ("--select agent.lam --select-seeds 0", "choose from agent.expectile, agent.n"),
        ("--select agent.n --select-seeds 0,7", "no run has seed 7; there are seeds 0-3"),
        ("--select agent.n --select-seeds first", "list the seeds"),
        ("--heat-map agent.n,agent.lam", "choose from agent.expectile,agent.n"),
        ("--evaluation eval.episodes=50", "first run: trl-evaluate"),
        ("--score last3 --evaluation", "one checkpoint"),
        ("--width 800", "inches"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(grid, options, message, capsys):
    with pytest.raises(SystemExit):
        compare.main([str(grid), *options.split()])
    assert message in capsys.readouterr().err and not (grid / "comparison").exists()


def test_the_table_of_tasks_and_methods(tmp_path):
    record(tmp_path, "env=puzzle-3x3", [[0.5]])
    record(tmp_path, "env=puzzle-3x3 agent=mc", [[0.7]])
    record(tmp_path, "env=puzzle-3x3 agent=td", [[0.9]], status="running")
    record(tmp_path, "env=pointmaze-large", [[0.3]])
    record(tmp_path, "env=pointmaze-large agent=mc", [[0.2]])
    table = PaperTable(report_of(tmp_path), published=True)
    assert table.as_markdown().splitlines()[:5] == [
        "| task | TD-1 | MC | TRL | TRL, published |",
        "| --- | --: | --: | --: | --: |",
        "| pointmaze-large-navigate | – | 20 | **30** | – |",
        "| puzzle-3x3-play | 90<sup>a</sup> | **70** | 50 | 99<sup>b</sup> |",
        "| mean | – | **45** | 40 | – |",
    ]
    assert r"mean & -- & \textbf{45} & 40 & -- \\" in table.as_latex()
    assert all(text in table.as_latex() for text in ("(a) provisional", "(b) quoted at second hand", "generated rows"))


@pytest.mark.parametrize(("correlation", "pairs", "panels"), [(None, 30, 1), (0.5, 30, 2), (1.0, 2, 1)])
def test_a_puzzles_pictures_have_no_empty_panel(correlation, pairs, panels, tmp_path, monkeypatch):
    bands = [{"true": n, "learned": 30 * n, "pairs": pairs, "rank_correlation": correlation} for n in (1, 2)]
    values, drawn = {"unit": "presses", "bands": bands}, []
    (run,) = record(tmp_path, "env=puzzle-3x3", [[0.5]])
    run.values_file(1200).parent.mkdir(exist_ok=True)
    run.values_file(1200).write_text(json.dumps(values))
    report = build_report(group_runs(find_runs([tmp_path])))
    drawn.append(distances(report.panels, Style(report.methods, None)).figure)
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.append(figure))
    draw_values(values, "", tmp_path / "values.png")
    assert [len(figure.axes) for figure in drawn] == [panels, panels]


def test_the_figures_show_the_scores(grid):
    report = report_of(grid)
    style = Style(report.methods, None)
    with matplotlib.rc_context(PAPER_STYLE):
        by_n, heat = success_by_n(report, style), heat_map(report, style, None)
    axes = by_n.figure.axes[0]
    assert (axes.get_xscale(), by_n.figure.get_figwidth()) == ("log", 3.25)
    assert axes.lines[0].get_xydata().ravel() == pytest.approx([1, 10, 10, 45])
    assert [line.get_ydata()[0] for line in axes.lines[2:]] == pytest.approx([10, 70, 45])  # MC, and TRL twice.
    axes = heat.figure.axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == (r"$\kappa$", "$n$")
    assert axes.images[0].get_array().ravel().tolist() == pytest.approx([10, 10, 45, 50])


@given(st.lists(st.sampled_from([*"$\\{}^_%# (a", "lam=", "TD-n", r"\frac"]), max_size=8).map("".join))
def test_any_label_can_be_drawn_and_only_our_keys_become_maths(label):
    with matplotlib.rc_context(PAPER_STYLE):
        figure = Figure(figsize=(1, 1))
        figure.text(0, 0, figure_text(f"{label} (lam=1)"))
        figure.savefig(io.BytesIO(), format="raw")
    assert set(re.findall(r"(?<!\\)\$(.*?)\$", latex(label))) <= {r"\lambda", "n"}


def test_the_manuals_path_from_a_sweep_to_the_table_and_figure(tmp_path, monkeypatch, capsys):
    """Its commands, on a tiny sweep."""
    monkeypatch.chdir(tmp_path)
    text = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/comparing.md").read_text(), re.DOTALL)[:2])
    sweep, look, first, again, second = (
        shlex.split(line, comments=True)[3:] for line in text.replace("\\\n", "").splitlines()
    )
    kept = [argument for argument in sweep if argument.startswith(("-m", "experiment=", "sweep_dir="))]
    train.main([*kept, *TINY, "eval.episodes=1", "agent=trl,td", "agent.n=1,5"])
    status.main(look)
    assert "3 runs: 3 finished" in capsys.readouterr().out
    compare.main(first)
    out = tmp_path / first[0] / "comparison"
    assert (out / "success-by-n.pdf").exists() and "TD-1 & TD-5 & TRL" in (out / "table.tex").read_text()

    again, second = ([a.replace("=50", "=2") for a in arguments] for arguments in (again, second))
    evaluate.main(again)
    assert shlex.join(second[1:]) in capsys.readouterr().out
    files = sorted(tmp_path.rglob("evaluations/*.json"))
    before = [read_json(file) for file in files]
    # The first episode of each task is the one that training played.
    assert before[0]["episodes"][::2] == read_json(files[0].parents[1] / "episodes/20.json")["episodes"]
    files[0].write_text(files[0].read_text().replace('"success": ', '"success": 1', 1))
    damaged = transitive_rl.load_results(first[0], evaluation=second[2:])
    assert damaged["status"].tolist().count("damaged") == 1
    evaluate.main(again)
    assert "2 evaluations done, 1 to do" in capsys.readouterr().err
    assert [read_json(file) for file in files] == before

    monkeypatch.setattr(figures, "drawing_works", lambda *_: [])
    compare.main(second)
    runs = pd.read_csv(out / "runs.csv").set_index("path")
    assert runs["score"].to_dict() == pytest.approx({each["run"]: 100 * each["success"] for each in before})
    assert set(runs["eval.episodes"]) == {2} and "evaluation after training" in (out / "table.md").read_text()
