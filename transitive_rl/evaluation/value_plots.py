"""Drawing value diagnostics, for one run or for a comparison."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from transitive_rl.atomic import atomic_writer

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

LEARNED_LABEL = "learned distance (steps)"
FEWEST_PAIRS = 30  # In a band whose correlation is drawn. That of two pairs is always ±1.


def draw_values(record: dict[str, Any], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9.5, 3.8), layout="constrained")
    has_side = "map" in record or is_measured(record, "rank_correlation")
    curve, *sides = figure.subplots(1, 1 + has_side, squeeze=False)[0]
    true = band_values(record, "true")
    curve.plot(true, band_values(record, "learned"), "o-")
    label_distance_axes(curve, record["unit"], true.max())
    if record["unit"] == "steps":
        curve.legend(frameon=False)
    if "map" in record:
        image = draw_map(sides[0], record["map"], np.array(record["map"]["distance"], float))
        figure.colorbar(image, label="learned steps to the star")
    elif sides:
        sides[0].plot(true, band_values(record, "rank_correlation"), "o-")
        sides[0].set(xlabel=curve.get_xlabel(), ylabel="rank correlation within the band", ylim=(-1, 1))
    figure.suptitle(title, parse_math=False, fontsize=11)
    with atomic_writer(path) as file:
        figure.savefig(file, format="png", dpi=110)


def band_values(record: dict[str, Any], name: str) -> np.ndarray:
    """NaN where it is not defined, or would be luck."""
    fewest = FEWEST_PAIRS if name == "rank_correlation" else 0
    return np.array([band[name] if band["pairs"] >= fewest else None for band in record["bands"]], float)


def is_measured(record: dict[str, Any], name: str) -> bool:
    """On a small board each band holds one number of presses, and so has no correlation."""
    return bool(np.isfinite(band_values(record, name)).any())


def label_distance_axes(axes: "Axes", unit: str, farthest: float) -> None:
    if unit == "steps":
        axes.plot([0, farthest], [0, farthest], "--", color="0.5", linewidth=1, label="exact")
    axes.set(xlabel=f"true distance ({unit})", ylabel=LEARNED_LABEL)
    axes.set_ylim(bottom=0)


def draw_map(axes: "Axes", layout: dict[str, Any], distances: np.ndarray, highest: float | None = None) -> "AxesImage":
    """Walls are grey, and places that the data never visits are white."""
    from matplotlib.colors import ListedColormap

    placement = {"origin": "lower", "extent": layout["extent"], "interpolation": "nearest"}
    axes.imshow(layout["walls"], cmap=ListedColormap(["white", "0.8"]), **placement)
    image = axes.imshow(distances, cmap="viridis_r", vmin=0, vmax=highest, **placement)
    axes.plot(*layout["goal"], "*", color="red", markeredgecolor="black", markersize=10, markeredgewidth=0.5)
    axes.set_axis_off()
    return image
