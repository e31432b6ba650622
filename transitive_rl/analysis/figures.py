"""The figures of a comparison."""

import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from transitive_rl.analysis import statistics
from transitive_rl.analysis.grouping import Group, Panel
from transitive_rl.analysis.report import INTERVALS, PROVISIONAL, Report
from transitive_rl.analysis.runs import PLANNED, RULE
from transitive_rl.atomic import atomic_writer
from transitive_rl.evaluation.value_plots import band_values, draw_map, label_distance_axes

STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Conferences refuse Type 3 fonts.
    "text.parse_math": False,  # A label with $ in it stays text.
}
PALETTES = {"td": ("Blues", 0.35, 0.95), "mc": ("Greens", 0.4, 0.65), "trl": ("Oranges", 0.35, 0.7)}
OTHER_COLOURS = ("#9467BD", "#C51B7D", "#8C564B", "#7F7F7F", "#BCBD22", "#17BECF", "#000000")
FIGURE_FILE = re.compile(r"(curves|distances|map-[\w-]+-v0)\.(png|pdf)")
Colours = dict[str, Any]


def draw_all(report: Report, folder: Path) -> list[str]:
    """Writes a PNG and a PDF of each figure that has something to show, and returns their names."""
    colours = _colours([group for panel in report.panels for group in panel.groups])
    names = []
    with matplotlib.rc_context(STYLE):
        for name, figure in _figures(report, colours):
            for extension in ("png", "pdf"):
                with atomic_writer(folder / f"{name}.{extension}") as file:
                    figure.savefig(file, format=extension, dpi=200)
                figure.set_layout_engine("none")  # Laid out once, which takes as long as the drawing.
            names.append(name)
    for path in folder.iterdir():  # A figure of an earlier comparison would pass for part of this one.
        if FIGURE_FILE.fullmatch(path.name) and path.stem not in names:
            path.unlink()
    return names


def _figures(report: Report, colours: Colours) -> Iterator[tuple[str, Figure]]:
    rule = f"Bars: {RULE}, averaged over seeds. Lines: {INTERVALS}. Dots: single seeds."
    if any(group.provisional for panel in report.panels for group in panel.groups):
        rule += f" Striped bars are {PROVISIONAL}."
    most = max(len(panel.groups) for panel in report.panels)
    yield "success", _grid(report.panels, lambda axes, panel: _bars(axes, panel, report, colours), rule, 0.42 * most)
    scored = [panel for panel in report.panels if any(group.scored for group in panel.groups)]
    if scored:
        caption = f"Success at each evaluation, averaged over seeds. Bands: {INTERVALS}."
        yield "curves", _grid(scored, lambda axes, panel: _curves(axes, panel, colours), caption)
    values = {
        id(group): records
        for panel in scored
        for group in panel.groups
        if (records := [record for run in group.scored if (record := run.last_values())])
    }
    if diagnosed := [panel for panel in scored if any(id(group) in values for group in panel.groups)]:
        caption = "Learned distance (log_γ Q) against the true one, at the last evaluation, averaged over seeds."
        draw = [lambda axes, panel, side=side: _distances(axes, panel, values, colours, side) for side in (False, True)]
        yield "distances", _grid(diagnosed, draw, caption)
    for panel in diagnosed:
        if maps := {
            g.label: [r["map"] for r in values[id(g)]] for g in panel.groups if "map" in values.get(id(g), [{}])[0]
        }:
            yield f"map-{panel.task}", _maps(panel, maps)


Draw = Callable[[Axes, Panel], None]


def _grid(panels: Sequence[Panel], draw: Draw | Sequence[Any], caption: str, width: float = 0) -> Figure:
    """A cell for each task or, given several ways to draw, a row."""
    cells = [(panel, way) for panel in panels for way in (draw if isinstance(draw, Sequence) else [draw])]
    columns = min(len(cells), 2 if isinstance(draw, Sequence) or len(cells) == 4 else 3)
    rows = math.ceil(len(cells) / columns)
    longest = max(len(group.label) for panel in panels for group in panel.groups)
    size = max(6.0, min(max(4.2, width), 16) * columns), (2.9 + 0.03 * min(longest, 60)) * rows + 0.7
    figure = Figure(figsize=size, layout="constrained")
    entries: dict[str, Any] = {}
    for number, (panel, way) in enumerate(cells, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(f"{panel.task}\n{textwrap.fill(panel.caption, int(14 * size[0] / columns))}", fontsize=9)
        way(axes, panel)
        entries |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if entries:
        labels = [textwrap.fill(label, 30) for label in entries]
        legend_columns = math.ceil(len(labels) / (14 * rows))
        figure.set_figwidth(size[0] + legend_columns * (0.6 + 0.07 * min(longest, 30)))
        figure.legend(list(entries.values()), labels, loc="outside right upper", ncols=legend_columns)
    figure.supxlabel(textwrap.fill(caption, int(17 * size[0])), fontsize=7.5, color="0.3")
    return figure


def _bars(axes: Axes, panel: Panel, report: Report, colours: Colours) -> None:
    labels: list[str] = []
    dots: list[tuple[float, float]] = []
    for place, group in enumerate(panel.groups):
        estimate, planned = report.score(panel, group), len({run.config.seed for run in group.runs})
        short = f"\n{len(group.scored)}/{planned} seeds" * (len(group.scored) < planned)
        labels.append(textwrap.fill(group.label, 34) + short)
        if estimate is None:
            axes.text(place, 2, group.runs[0].status, rotation=90, ha="center", color="0.4")
            continue
        hatch = "///" * group.provisional
        axes.bar(place, estimate.value, 0.75, color=colours[group.label], hatch=hatch, edgecolor="white", linewidth=0)
        if estimate.low is not None and estimate.high is not None:
            axes.plot([place] * 2, [estimate.low, estimate.high], color="black", linewidth=1.2, marker="_")
        axes.text(
            place, max(*group.sample.scores, estimate.high or 0) + 2.5, f"{estimate.value:.0f}", ha="center", fontsize=8
        )
        dots += zip(
            place + np.linspace(-0.3, 0.3, len(group.sample.scores) + 2)[1:-1], group.sample.scores, strict=True
        )
    if dots:
        x, y = np.transpose(dots)
        axes.scatter(x, y, s=7, color="white", edgecolors="0.2", linewidths=0.5, zorder=3, clip_on=False)
    slanted: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if len("".join(labels)) > 50 else {}
    axes.set_xticks(range(len(labels)), labels, fontsize=8, **slanted)
    axes.set(ylabel="success (%)", ylim=(0, 110), yticks=range(0, 101, 20), xlim=(-0.6, len(labels) - 0.4))


def _curves(axes: Axes, panel: Panel, colours: Colours) -> None:
    for group in (group for group in panel.groups if group.scored):
        steps = sorted(set.intersection(*(set(run.curve) for run in group.scored)))
        curves = np.array([[run.curve[step] for step in steps] for run in group.scored])
        label = group.label + " (provisional)" * group.provisional
        style = ".--" if PLANNED in group.label else ".-"
        axes.plot(steps, curves.mean(axis=0), style, color=colours[group.label], label=label, clip_on=False)
        if len(curves) > 1 and steps:
            _, low, high = np.transpose([statistics.mean([group.sample._replace(scores=at)]) for at in curves.T])
            axes.fill_between(steps, low, high, color=colours[group.label], alpha=0.13, linewidth=0)
    axes.set(xlabel="updates", ylabel="success (%)", ylim=(0, 100), xlim=(0, None))
    axes.xaxis.set_major_formatter(matplotlib.ticker.EngFormatter(sep=""))


def _distances(axes: Axes, panel: Panel, values: dict[int, list[Any]], colours: Colours, agreement: bool) -> None:
    shown = [(group, values[id(group)]) for group in panel.groups if id(group) in values]
    unit = shown[0][1][0]["unit"]
    name = "learned" if not agreement else "distance_error" if unit == "steps" else "rank_correlation"
    for group, records in shown:
        true = band_values(records[0], "true")
        # Seeds have the same bands unless they lack validation data and rotate through different shards.
        curves = [np.interp(true, band_values(record, "true"), band_values(record, name)) for record in records]
        axes.plot(true, np.mean(curves, axis=0), ".-", color=colours[group.label], label=group.label)
    if agreement:
        label = {"distance_error": "mean absolute error (steps)", "rank_correlation": "rank correlation in the band"}
        axes.set(xlabel=f"true distance ({unit})", ylabel=label[name])
    else:
        label_distance_axes(axes, unit, true.max())


def _maps(panel: Panel, maps: dict[str, list[dict[str, Any]]]) -> Figure:
    images = {label: np.mean([np.array(m["distance"], float) for m in seeds], axis=0) for label, seeds in maps.items()}
    highest = float(np.nanpercentile(list(images.values()), 99))
    columns = min(4, len(maps))
    rows, (height, width) = math.ceil(len(maps) / columns), next(iter(images.values())).shape
    figure = Figure(
        figsize=(max(6, 2.5 * columns + 1), (2.5 * height / width + 0.3) * rows + 0.6), layout="constrained"
    )
    for number, (label, distances) in enumerate(images.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        image = draw_map(axes, maps[label][0], distances, highest)
        axes.set_title(textwrap.fill(label, 34), fontsize=9)
    figure.colorbar(image, ax=figure.axes, label="learned steps to the star,\nmean of seeds", extend="max")
    figure.suptitle(f"{panel.task}\n{panel.caption}", fontsize=9)
    return figure


def _colours(groups: Sequence[Group]) -> Colours:
    """A hue for each of the paper's methods, darker as n grows. A label has the same colour in every panel."""
    agents = {group.label.replace(PLANNED, ""): group.agent for group in sorted(groups, key=lambda group: group.order)}
    others = [label for label, agent in agents.items() if agent not in PALETTES]
    colours: Colours = {label: OTHER_COLOURS[number % len(OTHER_COLOURS)] for number, label in enumerate(others)}
    for agent, (palette, light, dark) in PALETTES.items():
        labels = [label for label in agents if agents[label] == agent]
        shades = np.linspace(dark, light, len(labels))[::-1]
        colours |= dict(zip(labels, matplotlib.colormaps[palette](shades), strict=True))
    return {group.label: colours[group.label.replace(PLANNED, "")] for group in groups}
