"""`trl-compare`: tables and figures from run directories."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from transitive_rl.atomic import write_text
from transitive_rl.cli.terminal import plain_errors
from transitive_rl.console import results
from transitive_rl.schema import user_path


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="trl-compare", description="Compare methods, in tables and figures.")
    parser.add_argument("folders", nargs="+", type=user_path, metavar="DIR", help="runs, or folders that hold them")
    parser.add_argument("--out", type=user_path, metavar="DIR", help="default: comparison/ in the first DIR")
    arguments = parser.parse_args(argv)
    with plain_errors():
        compare(arguments.folders, arguments.out or arguments.folders[0] / "comparison")


def compare(folders: Sequence[Path], out: Path) -> None:
    from transitive_rl.analysis import figures, tables
    from transitive_rl.analysis.labels import group_runs
    from transitive_rl.analysis.report import build_report
    from transitive_rl.analysis.runs import find_runs

    unreadable: list[str] = []
    report = build_report(group_runs(find_runs(folders, unreadable.append)), unreadable)
    tables.print_tables(report)
    for extension, render in {"md": tables.as_markdown, "tex": tables.as_latex, "csv": tables.as_csv}.items():
        write_text(out / f"results.{extension}", render(report))
    names = figures.draw_all(report, out)
    results.print(f"\nIn {out}: results (.md, .tex, .csv); {', '.join(names)} (.png, .pdf)")
