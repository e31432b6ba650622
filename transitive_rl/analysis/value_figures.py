"""Each method's value diagnostics, at its last evaluation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from transitive_rl.analysis.grouping import Group, Panel
from transitive_rl.analysis.style import Drawing, Style, add_legend, title_of
from transitive_rl.evaluation.value_plots import band_values, draw_map, is_measured, label_distance_axes

Diagnosed = list[tuple[Group, list[dict[str, Any]]]]  # With a record for each seed.
AGREEMENTS = {"distance_error": "mean absolute error (steps)", "rank_correlation": "rank correlation"}


def distances(panels: Sequence[Panel], style: Style) -> Drawing | None:
    if not (shown := [(panel, diagnosed) for panel in panels if (diagnosed := _diagnosed(panel))]):
        return None
    plots = [(panel, diagnosed, name) for panel, diagnosed in shown for name in _measures(diagnosed[0][1][0])]
    figure, cells, _ = style.grid([title_of(panel) for panel, _, _ in plots], 1.9, least_width=3)
    entries: dict[str, Any] = {}
    for (_, diagnosed, name), axes in zip(plots, cells, strict=True):
        first = diagnosed[0][1][0]
        entries |= _draw_bands(axes, diagnosed, name, style)
        if name == "learned":
            label_distance_axes(axes, first["unit"], band_values(first, "true").max())
        else:
            axes.set(xlabel=f"true distance ({first['unit']})", ylabel=AGREEMENTS[name])
    add_legend(figure, entries)
    caption = "Learned distance, the logarithm of Q to the base gamma, against the true one, averaged over seeds."
    has_exact = any(diagnosed[0][1][0]["unit"] == "steps" for _, diagnosed in shown)
    return Drawing("distances", figure, caption + (" The dashed grey line is exact." if has_exact else ""))


def _diagnosed(panel: Panel) -> Diagnosed:
    found = [(group, [record for run in group.scored if (record := run.last_values())]) for group in panel.groups]
    return [(group, records) for group, records in found if records]


def _measures(record: dict[str, Any]) -> list[str]:
    agreement = "distance_error" if record["unit"] == "steps" else "rank_correlation"
    return ["learned", agreement] if is_measured(record, agreement) else ["learned"]


def _draw_bands(axes: Axes, diagnosed: Diagnosed, name: str, style: Style) -> dict[str, Any]:
    lines = {}
    for group, records in diagnosed:
        true = band_values(records[0], "true")
        # Seeds have the same bands unless they lack validation data and rotate through different shards.
        curves = [np.interp(true, band_values(record, "true"), band_values(record, name)) for record in records]
        (lines[group.label],) = axes.plot(true, np.mean(curves, axis=0), **style.line(group))
    return lines


def value_map(panel: Panel, style: Style) -> Drawing | None:
    maps = {group.label: [r["map"] for r in records] for group, records in _diagnosed(panel) if "map" in records[0]}
    if not maps:
        return None
    images = {label: np.mean([np.array(m["distance"], float) for m in seeds], axis=0) for label, seeds in maps.items()}
    highest, (height, width) = float(np.nanpercentile(list(images.values()), 99)), next(iter(images.values())).shape
    figure, cells, _ = style.grid(list(images), 0.3 + 1.4 * height / width, least_width=1.4)
    for axes, (label, steps) in zip(cells, images.items(), strict=True):
        image = draw_map(axes, maps[label][0], steps, highest)
    figure.colorbar(image, ax=cells, label="learned steps", extend="max", aspect=30)
    figure.suptitle(title_of(panel).replace("\n", " "), fontsize=9)
    return Drawing(f"map-{panel.task}", figure, "The learned steps from each place to the star, averaged over seeds.")
