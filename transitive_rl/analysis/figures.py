"""Writing the figures of a comparison, and the two that show every method's success."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from transitive_rl.analysis import statistics
from transitive_rl.analysis.grouping import Group, Panel
from transitive_rl.analysis.notation import printed_length
from transitive_rl.analysis.report import INTERVALS, PROVISIONAL, Report
from transitive_rl.analysis.setting_figures import heat_map, success_by_n
from transitive_rl.analysis.style import (
    LETTER_INCHES,
    PAPER_STYLE,
    Drawing,
    Style,
    add_legend,
    scale_success,
    title_of,
    wrapped,
)
from transitive_rl.analysis.value_figures import distances, value_map
from transitive_rl.atomic import atomic_writer, write_text

FIGURE_FILE = re.compile(r"(success|curves|distances|success-by-n|heat-map|map-[\w-]+-v0)\.(png|pdf)")
MOST_METHODS, MOST_BANDS = 48, 3


def drawing_works(
    report: Report, folder: Path, width: float | None = None, heat_keys: Sequence[str] | None = None
) -> list[Callable[[], dict[str, str]]]:
    """Each writes a PNG and a PDF of one figure, if that has something to show, and returns its name and caption."""
    style = Style(report.methods, width)
    draws: list[Callable[[], Drawing | None]] = [partial(heat_map, report, style, heat_keys)]
    if len(report.methods) <= MOST_METHODS:
        panels = [panel for panel in report.panels if any(run.rows for group in panel.groups for run in group.scored)]
        draws += [partial(value_map, panel, style) for panel in panels]
        draws += [partial(draw, panels, style) for draw in (distances, _curves) if panels]
        draws += [partial(draw, report, style) for draw in (_success, success_by_n)]
    return [partial(_save, draw, folder, f"{report.selection} {report.conditions}".strip()) for draw in draws]


def keep_only(captions: Mapping[str, str], folder: Path) -> None:
    """Write the captions, and remove other figures: one of an earlier comparison would pass for part of this one."""
    write_text(folder / "captions.txt", "\n".join(f"{name}\n{caption}\n" for name, caption in captions.items()))
    for path in folder.iterdir():
        if FIGURE_FILE.fullmatch(path.name) and path.stem not in captions:
            path.unlink()


def _save(draw: Callable[[], Drawing | None], folder: Path, conditions: str) -> dict[str, str]:
    with matplotlib.rc_context(PAPER_STYLE):
        if not (drawing := draw()):
            return {}
        for extension in ("png", "pdf"):
            with atomic_writer(folder / f"{drawing.name}.{extension}") as file:
                drawing.figure.savefig(file, format=extension, dpi=200)
            drawing.figure.set_layout_engine(None)  # Laid out once, which takes as long as the drawing.
    return {drawing.name: f"{drawing.caption} {conditions}"}


def _success(report: Report, style: Style) -> Drawing:
    letters = int(min(style.width(len(report.panels)) / 2, 2.2) / LETTER_INCHES)
    labels = {label: wrapped(label, letters) for label in report.methods}
    row_inches = 0.02 + 0.135 * max(text.count("\n") + 1 for text in labels.values())
    margin = LETTER_INCHES * min(max(map(printed_length, labels)), letters)
    titles = [title_of(panel) for panel in report.panels]
    figure, cells, columns = style.grid(titles, 0.55 + row_inches * len(labels), 1.7, margin)
    for number, (axes, panel) in enumerate(zip(cells, report.panels, strict=True)):
        _draw_bars(axes, panel, report, style)
        shown = list(labels.values()) if number % columns == 0 else []
        axes.set_yticks(range(len(shown)), shown, linespacing=1.1)
        axes.set(xlim=(0, 100), ylim=(len(labels) - 0.4, -0.6), xticks=range(0, 101, 25), xlabel="success (%)")
        axes.tick_params(axis="y", length=0)
    caption = f"Bars: {report.rule}, averaged over seeds. Lines: {INTERVALS}. Dots: single seeds."
    if any(group.provisional for panel in report.panels for group in panel.groups):
        caption += f" Striped bars are {PROVISIONAL}."
    return Drawing("success", figure, caption)


def _draw_bars(axes: Axes, panel: Panel, report: Report, style: Style) -> None:
    places = {label: place for place, label in enumerate(report.methods)}
    dots: list[tuple[float, float]] = []
    intervals = []
    for group in panel.groups:
        place, estimate = places[group.label], report.score(panel.task, group.label)
        if estimate is None:
            axes.text(2, place, "no score", va="center", color="0.4", fontsize=8, in_layout=False)
            continue
        hatch, scores = "/////" if group.provisional else "", group.sample.scores
        axes.barh(place, estimate.value, 0.75, color=style.colour(group), hatch=hatch, edgecolor="white", linewidth=0)
        intervals += [(place, estimate.low, estimate.high)] if estimate.low is not None else []
        dots += zip(scores, place + np.linspace(-0.35, 0.35, len(scores) + 2)[1:-1], strict=True)
        end = max(*scores, estimate.high or 0) + 3
        axes.text(end, place, f"{estimate.value:.0f}", va="center_baseline", fontsize=8, in_layout=end > 85)
    if intervals:
        axes.hlines(*zip(*intervals, strict=True), color="black", linewidth=0.8, zorder=4)
    if dots:
        x, y = np.transpose(dots)
        axes.scatter(x, y, s=4, color="white", edgecolors="0.2", linewidths=0.4, zorder=3, clip_on=False)


def _curves(panels: Sequence[Panel], style: Style) -> Drawing | None:
    figure, cells, columns = style.grid([title_of(panel) for panel in panels], 1.9)
    entries: dict[str, Any] = {}
    has_all_bands = all(len(panel.groups) <= MOST_BANDS for panel in panels)
    for axes, panel in zip(cells, panels, strict=True):
        ours = [group for group in panel.groups if group.agent == "trl"]
        for group in (group for group in panel.groups if any(run.curve for run in group.scored)):
            stands_out = len(ours) == 1 and group is ours[0]
            label = group.label + (" (provisional)" if group.provisional else "")
            entries[label] = _draw_curve(axes, group, style, has_all_bands or stands_out, stands_out)
        axes.set(xlabel="updates", xlim=(0, None))
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if not entries:
        return None
    scale_success(cells, columns)
    add_legend(figure, entries)
    bands = "Bands" if has_all_bands else "A band is drawn only where there is one TRL"
    return Drawing(
        "curves", figure, f"Success at each evaluation in training, averaged over seeds. {bands}: {INTERVALS}."
    )


def _draw_curve(axes: Axes, group: Group, style: Style, has_band: bool, stands_out: bool) -> Any:
    by_seed = [curve for run in group.scored if (curve := run.curve)]
    steps = sorted(set.intersection(*map(set, by_seed)))
    curves = np.array([[curve[step] for step in steps] for curve in by_seed])
    if has_band and len(curves) > 1 and steps:
        episodes = min(run.curve_episodes for run in group.scored if run.curve)
        _, low, high = np.transpose([statistics.mean([statistics.Sample(at, episodes)]) for at in curves.T])
        axes.fill_between(steps, low, high, color=style.colour(group), alpha=0.15, linewidth=0)
    weight: Any = {"linewidth": 1.8, "zorder": 3} if stands_out else {}
    every = max(1, len(steps) // 10)
    return axes.plot(steps, curves.mean(axis=0), **style.line(group), **weight, markevery=every, clip_on=False)[0]
