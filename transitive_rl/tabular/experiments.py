"""The experiments of `trl-tabular`. Each gives a table and draws a figure."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.envs.ogbench.survey import read_maze
from transitive_rl.tabular import graphs, noise, random_walk, sampled
from transitive_rl.tabular.episodes import play, policy_table
from transitive_rl.tabular.prediction import ESTIMATORS, check_discount, dynamic_programming, has_model
from transitive_rl.tabular.random_walk import INITIAL_VALUES, RATES, STATES, USUAL_RATE, USUAL_START

COLOURS = {"TD": "#9ECAE1", "TD-4": "#4292C6", "TD-16": "#08306B", "MC": "#41AB5D", "transitive": "#F16913"}
TRUE: Any = {"color": "black", "linestyle": "--", "linewidth": 1}
_curves = cache(random_walk.learning_curves)


class Result(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]


def _panels(figure: Figure, columns: int, rows: int = 1, **shared: Any) -> Any:
    figure.set_size_inches(max(3.2 * columns + 1, 6), 2.6 * rows + 0.9)
    return figure.subplots(rows, columns, **shared)


def _log_axes(axes: Any, y_base: int) -> None:
    axes.set_xscale("log", base=2)
    axes.set_yscale("log", base=y_base)
    axes.minorticks_off()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")


def _shades(count: int) -> np.ndarray:
    from matplotlib import colormaps

    return colormaps["viridis"](np.linspace(0, 0.9, count))


def walk_values(figure: Figure, seed: int) -> Result:
    axes, true, rows = _panels(figure, 1), random_walk.true_values(), []
    for label, curve in _curves(seed).items():
        values = curve.values[USUAL_START, USUAL_RATE]
        axes.plot(list(STATES), values, "o-", label=label, markersize=4)
        rows.append([label, *values])
    axes.plot(list(STATES), true, label="dynamic programming", **TRUE)
    axes.set(xlabel="state", ylabel="value")
    axes.legend()
    title = f"Random walk: values after 100 episodes (α = {RATES[USUAL_RATE]}, mean of 100 runs)"
    return Result(title, ["", *STATES], [*rows, ["dynamic programming", *true], ["true", *np.arange(1, 6) / 6]])


def walk_error(figure: Figure, seed: int) -> Result:
    curves, rows = _curves(seed), []
    panels = _panels(figure, len(curves), len(INITIAL_VALUES), sharex=True, sharey="row")
    for start, (initial, row) in enumerate(zip(INITIAL_VALUES, panels, strict=True)):
        for axes, (label, curve) in zip(row, curves.items(), strict=True):
            axes.set_prop_cycle(color=_shades(len(RATES)))
            lines = axes.plot(curve.rms_error[:, start])
            axes.set(title=f"{label}, from V = {initial:g}", xlabel="episodes", ylabel="RMS error", ylim=(0, 0.62))
            axes.label_outer()
            rows.append([label, f"{initial:g}", *curve.rms_error[-1, start]])
    figure.legend(lines, [f"α = {rate:g}" for rate in RATES], loc="outside lower center", ncols=len(RATES))
    headings = ["", "from", *(f"α {rate:g}" for rate in RATES)]
    return Result("Random walk: RMS error over 100 episodes (mean of 100 runs)", headings, rows)


def walk_td_error(figure: Figure, seed: int) -> Result:
    axes, errors = _panels(figure, 1), _curves(seed)["TD(0)"].td_error[:, :, RATES.tolist().index(0.15)]
    axes.plot(np.arange(len(errors)) + 1, errors, label=[f"from V = {initial:g}" for initial in INITIAL_VALUES])
    axes.axhline(0, **TRUE)
    axes.set(xlabel="episode", ylabel="mean of r + V(s′) − V(s)")
    axes.legend()
    rows = [[f"{v:g}", row[:10].mean(), row[-10:].mean()] for v, row in zip(INITIAL_VALUES, errors.T, strict=True)]
    return Result("Random walk: TD(0)'s mean error (α = 0.15)", ["from", "episodes 1-10", "91-100"], rows)


def walk_targets(figure: Figure, seed: int) -> Result:
    axes, found = _panels(figure, 1), random_walk.bias_and_variance(seed)
    bias, variance = np.transpose(list(found.values()))
    axes.bar(list(found), bias, -0.4, align="edge", label="squared bias")
    axes.bar(list(found), variance, 0.4, align="edge", label="variance")
    axes.legend()
    rows = [[label, *pair] for label, pair in found.items()]
    return Result("Random walk: the targets while every estimate is 0.5", ["", "squared bias", "variance"], rows)


def _maze(layout: str) -> np.ndarray:
    return graphs.grid(read_maze(find_task(f"pointmaze-{layout}-navigate")).walls)


def horizon(figure: Figure, seed: int) -> Result:
    chains = {
        f"chain of {length}": graphs.sweeps_needed(graphs.chain(length)) for length in (4, 8, 16, 32, 64, 128, 256)
    }
    mazes = {f"{layout} maze": graphs.sweeps_needed(_maze(layout)) for layout in ("medium", "large", "giant")}
    axes, names = _panels(figure, 1), list(mazes["giant maze"])
    for rule in names[1:]:
        for found, style, label in [(chains, "-", rule), (mazes, "o", None)]:
            points = np.transpose([(counts["horizon"], counts[rule]) for counts in found.values()])
            axes.plot(*points, style, color=COLOURS[rule], label=label)
    axes.set(xlabel="horizon T (lines: chains; dots: OGBench's mazes)", ylabel="sweeps")
    _log_axes(axes, y_base=2)
    axes.legend()
    rows = [[name, *counts.values()] for name, counts in (chains | mazes).items()]
    return Result("Sweeps until the values equal the shortest paths", ["", *names], rows)


def backup_noise(figure: Figure, seed: int) -> Result:
    kinds, rows = {f"{noise.NOISE:g} steps": False, f"{noise.NOISE:.0%} of the distance": True}, []
    for axes, (size, proportional) in zip(_panels(figure, 2), kinds.items(), strict=True):
        for rule in noise.RULES:
            error = noise.accumulated_error(rule, proportional, seed)
            style = "--" if rule == "transitive" else "-"
            axes.plot(np.arange(2, len(error)), error[2:], style, color=COLOURS[rule], label=rule)
            rows.append([size, rule, *error[[16, 64, 256]]])
        axes.set(title=f"noise of {size}", xlabel="horizon T", ylabel="RMS error (steps)", ylim=(0.01, 100))
        _log_axes(axes, y_base=10)
    figure.axes[0].legend()
    return Result("Error in the distance when every backup is noisy", ["noise", "", "T = 16", "64", "256"], rows)


def expectile(figure: Figure, seed: int) -> Result:
    axes, edges, rows = _panels(figure, 1), _maze("medium"), []
    true = graphs.shortest_paths(edges)
    steps = np.unique(true)
    axes.set_prop_cycle(color=_shades(len(sampled.EXPECTILES)))
    for level, learned in sampled.learned_distances(edges, seed).items():
        axes.plot(steps, [learned[true == step].mean() for step in steps], label=f"κ = {level}")
        rows.append([f"{level}", np.abs(learned - true).mean(), learned.mean() / true.mean()])
    axes.plot(steps, steps, label="true", **TRUE)
    axes.set(xlabel="true distance", ylabel="learned distance")
    figure.legend(loc="outside right center")
    return Result("The sampled rule, on random walks in the medium maze", ["κ", "mean error", "learned / true"], rows)


def optimism(figure: Figure, seed: int) -> Result:
    axes, chances = _panels(figure, 1), np.arange(1, 101) / 100
    values = np.array([sampled.gamble(chance) for chance in chances])
    labels = ["the transitive value", "what its route earns", "the best route's value"]
    for line, label, style in zip(values.T, labels, [{"color": COLOURS["transitive"]}, {}, TRUE], strict=True):
        axes.plot(chances, line, label=label, **style)
    axes.set(xlabel="chance that the shortcut works", ylabel="value of the start", ylim=(0, 1))
    axes.legend()
    rows = [[f"{chances[place]:g}", *values[place]] for place in (9, 49, 89, 99)]
    return Result("A risky shortcut: the transitive rule counts on luck", ["chance", *labels], rows)


def own_environment(
    figure: Figure, seed: int, env: Any, policy: np.ndarray | None, discount: float, episodes: int
) -> Result:
    check_discount(discount)
    exact = {"dynamic programming": dynamic_programming(env, policy, discount)} if has_model(env) else {}
    played, initial = play(env, policy, episodes, 1, seed), np.zeros((1, len(policy_table(env, policy))))
    visited = np.unique(np.concatenate([each.states[0, :-1] for each in played]))
    axes, columns = _panels(figure, 1), {}
    for estimator, marker in zip(ESTIMATORS, "os^v", strict=True):
        # Averaging suits returns. TD must forget its early targets, which were built on the initial values.
        for values, _ in estimator.learn(initial, played, estimator.n and 0.05, discount):
            columns[estimator.label] = values[0]
        axes.plot(visited, columns[estimator.label][visited], marker, label=estimator.label, fillstyle="none")
    for label, values in exact.items():
        axes.plot(visited, values[visited], "k_", label=label, markersize=12)
    axes.set(xlabel="visited state", ylabel="value")
    figure.legend(loc="outside right center")
    rows = [[state, *(values[state] for values in (columns | exact).values())] for state in visited.tolist()]
    return Result(
        f"{env.spec.id}: values at γ = {discount:g} from {episodes:,} episodes", ["state", *columns, *exact], rows
    )


EXPERIMENTS: dict[str, Callable[[Figure, int], Result]] = {
    "walk-values": walk_values,
    "walk-error": walk_error,
    "walk-td-error": walk_td_error,
    "walk-targets": walk_targets,
    "horizon": horizon,
    "noise": backup_noise,
    "expectile": expectile,
    "optimism": optimism,
}
