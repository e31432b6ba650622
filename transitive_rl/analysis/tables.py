"""A report as text. Labels and paths come from users, so each format escapes them."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from rich import box
from rich.table import Table

from transitive_rl.analysis.report import Line, Report
from transitive_rl.analysis.runs import RULE
from transitive_rl.console import results

HEADINGS = ("method", "success (%)", "seeds", "note")
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
LATEX |= {character: "\\" + character for character in "&%$#_{}"}


class Section(NamedTuple):
    title: str
    rows: list[tuple[str, str, str, str]]


def print_tables(report: Report) -> None:
    for section in _sections(report):
        table = Table(box=box.SIMPLE_HEAD)
        for heading in HEADINGS:
            table.add_column(heading, overflow="fold", no_wrap=heading == HEADINGS[1])
        for row in section.rows:
            table.add_row(*row)
        results.print(section.title, style="bold")
        results.print(table, soft_wrap=False)
    results.print("\n".join([report.caption, *report.problems]))


def as_markdown(report: Report) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_|<>&$~]|\](?=\())", r"\\\1", " ".join(text.split()))

    blocks = []
    for section in _sections(report):
        rows = [HEADINGS, ["---"] * len(HEADINGS), *section.rows]
        blocks += [f"**{escape(section.title)}**", "\n".join(f"| {' | '.join(map(escape, row))} |" for row in rows)]
    blocks += [report.caption, "\n".join(f"- {escape(problem)}" for problem in report.problems)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_latex(report: Report) -> str:
    def escape(text: str) -> str:
        return " ".join(text.split()).translate(str.maketrans(LATEX))

    def row(cells: tuple[str, ...]) -> str:
        method, score, *rest = map(escape, cells)
        return " & ".join([method, score.replace("-", "$-$"), *rest]) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}.", *(f"% {escape(problem)}" for problem in report.problems)]
    for section in _sections(report):
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{escape(section.title)}. {escape(report.caption)}}}"]
        lines += [r"\begin{tabular}{llll}", r"\toprule", row(HEADINGS), r"\midrule", *map(row, section.rows)]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def as_csv(report: Report) -> str:
    def inert(text: str) -> str:
        """A spreadsheet would run a cell that starts like a formula."""
        return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text

    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["task", "method", "statistic", "success", "low", "high", "seeds", "data", "note", "rule"])
    for line in report.lines:
        numbers = ["" if number is None else f"{number:.3f}" for number in line.estimate or (None,) * 3]
        seeds = f"[{line.seeds}]"  # Or a spreadsheet reads 1-4 as a date.
        writer.writerow(
            [inert(line.task), inert(line.method), line.statistic, *numbers, seeds, line.data, inert(line.note), RULE]
        )
    return out.getvalue()


def _sections(report: Report) -> Iterator[Section]:
    for task, grouped in itertools.groupby(report.lines, key=lambda line: line.task):
        lines = list(grouped)
        data = dict.fromkeys(line.data for line in [line for line in lines if line.estimate] or lines)
        yield Section(
            f"{task}: {'; '.join(filter(None, [*data, report.panels[0].shared]))}", [_row(line) for line in lines]
        )


def _row(line: Line) -> tuple[str, str, str, str]:
    method = line.method if line.statistic == "mean" else f"{line.method}, {line.statistic}"
    return method, str(line.estimate or "no score"), line.seeds, line.note
