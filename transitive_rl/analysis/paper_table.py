"""The table of a paper: a row for each task, and a column for each method."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from transitive_rl.analysis.notation import LATEX_PACKAGES, latex, latex_table, markdown, printed_length
from transitive_rl.analysis.report import ALL_TASKS, PROVISIONAL, Report
from transitive_rl.analysis.statistics import Estimate
from transitive_rl.console import counted

# TRL's scores in its paper (arXiv 2510.22512), each with where we have it from.
FROM_FIGURE, SECOND_HAND = "1B rows, read off its figure", "quoted at second hand"
PUBLISHED = {
    "humanoidmaze-giant-navigate-v0": (79, FROM_FIGURE),
    "puzzle-4x5-play-v0": (97, FROM_FIGURE),
    "puzzle-4x6-play-v0": (51, FROM_FIGURE),
    "humanoidmaze-medium-navigate-v0": (57, SECOND_HAND),
    "humanoidmaze-large-navigate-v0": (8, SECOND_HAND),
    "puzzle-3x3-play-v0": (99, SECOND_HAND),
    "puzzle-4x4-play-v0": (34, SECOND_HAND),
    "antsoccer-arena-navigate-v0": (73, SECOND_HAND),
    "cube-single-play-v0": (95, SECOND_HAND),
    "cube-double-play-v0": (30, SECOND_HAND),
    "scene-play-v0": (77, SECOND_HAND),
}
PUBLISHED_HEADING = "TRL, published"
MOST_LETTERS = 120  # Across a page. If the methods need more, they become the rows.


class Cell(NamedTuple):
    estimate: Estimate | None
    note: str = ""
    is_best: bool = False


class PaperTable:
    def __init__(self, report: Report, published: bool = False) -> None:
        self._methods = list(report.methods)
        seeds = Counter(len(group.scored) for panel in report.panels for group in panel.final.values())
        usual = max(seeds, key=lambda count: (seeds[count], count), default=0)
        self._rows: dict[str, list[Cell]] = {}
        for panel in report.panels:
            cells = {}
            for group in (group for group in panel.groups if group.scored):
                note = PROVISIONAL if group.provisional else _seed_count(len(group.scored), usual)
                cells[group.label] = Cell(report.score(panel.task, group.label), note)
            self._add_row(panel.task, cells, panel.task if published else None)
        means = {label: Cell(mean) for label in self._methods if (mean := report.score(ALL_TASKS, label))}
        if means:
            self._add_row("mean", means, ALL_TASKS if published else None)
        self._headings = ["task", *self._methods, *([PUBLISHED_HEADING] if published else [])]
        notes = dict.fromkeys(cell.note for row in self._rows.values() for cell in row if cell.note)
        self._marks = {note: chr(ord("a") + number) for number, note in enumerate(notes)}
        parts = [report.caption, f"{_seed_count(usual, 0)} each." if usual else ""]
        parts += ["Bold marks the highest mean of a row, which need not be a significant lead.", report.conditions]
        if published:
            parts.append(
                "The published scores are quoted from the TRL paper, which used official data and a million updates."
            )
        self._caption = " ".join(filter(None, [*parts, *(f"({mark}) {note}." for note, mark in self._marks.items())]))

    def as_markdown(self) -> str:
        rows = self._texts(markdown, "**{}**", " [{}, {}]", "<sup>{}</sup>", "–")
        rows.insert(1, ["---", *["--:"] * (len(rows[0]) - 1)])
        return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{markdown(self._caption)}\n"

    def as_latex(self) -> str:
        cells = self._texts(latex, r"\textbf{{{}}}", r"\,{{\scriptsize[{},\,{}]}}", r"$^{{\mathrm{{{}}}}}$", "--")
        headings, *rows = (" & ".join(row) + r" \\" for row in cells)
        if cells[-1][0] in ("mean", PUBLISHED_HEADING):
            rows.insert(-1, r"\midrule")
        columns = "l" + "c" * (len(cells[0]) - 1)
        return "\n".join([LATEX_PACKAGES, *latex_table(self._caption, columns, headings, rows)]) + "\n"

    def _add_row(self, name: str, cells: dict[str, Cell], quoted_task: str | None) -> None:
        final = {label: round(c.estimate.value) for label, c in cells.items() if c.estimate and c.note != PROVISIONAL}
        best = [label for label in final if len(final) > 1 and final[label] == max(final.values())]
        row = [cells.get(label, Cell(None))._replace(is_best=label in best) for label in self._methods]
        if quoted_task:
            score, source = PUBLISHED.get(quoted_task, (None, ""))
            row.append(Cell(None if score is None else Estimate(score), source))
        self._rows[name.removesuffix("-v0")] = row

    def _texts(self, escape: Callable[[str], str], bold: str, interval: str, mark: str, empty: str) -> list[list[str]]:
        def text(cell: Cell) -> str:
            if cell.estimate is None:
                return empty
            value, *ends = (f"{number:.0f}" for number in cell.estimate if number is not None)
            parts = [bold.format(value) if cell.is_best else value, interval.format(*ends) if ends else ""]
            return "".join(parts) + (mark.format(self._marks[cell.note]) if cell.note else "")

        rows = [[*map(escape, self._headings)], *([escape(name), *map(text, row)] for name, row in self._rows.items())]
        if _width(self._methods) > max(MOST_LETTERS, _width(self._rows)):
            return [list(column) for column in zip(["method", *rows[0][1:]], *rows[1:], strict=True)]
        return rows


def _width(headings: Iterable[str]) -> int:
    return sum(max(printed_length(heading), 10) + 2 for heading in headings)


def _seed_count(count: int, usual: int) -> str:
    return "" if count == usual else counted(count, "seed")
