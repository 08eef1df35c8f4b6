"""The ranking that ends a run."""

import itertools
import textwrap
from pathlib import Path

from meta_opt.formats.tables import Table
from meta_opt.report.terminal import Summary, print_table
from meta_opt.study.comparison.settings import FIGURES_FOLDER, TABLES_FOLDER


def show(summary: Summary) -> None:
    ((unit, amount),) = summary["budget"].items()
    print(f"\nThe returned designs, verified: {amount:,} {unit} a run; seeds: {summary['seeds']}")
    headers = {"rank": "rank", "value": "interquartile mean", "low": "95% from", "high": "to"}
    headers |= {
        "predicted": "predicted",
        "igd_plus": "IGD+",
        "infeasible_runs": "infeasible runs",
        "behind_first": "significantly behind the first",
    }
    for name, group in itertools.groupby(summary["tables"]["ranking"], lambda row: row["problem"]):
        rows = list(group)
        shown = Table("", headers, rows).shown
        print()
        print_table(
            [f"{name}: {rows[0]['objective']}", *shown.values()],
            [[row["optimiser"], *(Table.text(row[key]) for key in shown)] for row in rows],
        )
    print("", *(textwrap.fill(each, 100) for each in summary["outcome"]), sep="\n")
    if failures := summary["tables"].get("failures"):
        count = summary["evaluations"]["failed"]
        print(f"\n{count:,} evaluations failed, such as by: {failures[0]['reason']}")


def next_step(summary: Summary, folder: Path, program: str) -> tuple[str, str]:
    return "Paper", f"{folder / FIGURES_FOLDER} and {folder / TABLES_FOLDER}"
