"""The best point, or the front, that ends a run."""

from pathlib import Path
from typing import Any

from meta_opt.report.terminal import Summary, print_table


def _text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def show(summary: Summary) -> None:
    designs, spent = summary["designs"], f"{summary['evaluations']['spent']:,} evaluations"
    keys = [*summary["quantities"], *summary["variables"]]
    if len(designs) > 1:
        print(f"\n{len(designs)} of the front's {len(summary['front'])} points, after {spent}\n")
        print_table(
            ["trial", *keys], [[_text(row[k]) for k in ("trial", *keys)] for row in designs]
        )
        return
    if summary["front"]:
        print(f"\nThe best of {spent}\n")
    else:
        print(f"\nNone of {spent} meets the constraints. The nearest:\n")
    print_table(["trial", str(designs[0]["trial"])], [[k, _text(designs[0][k])] for k in keys])


def next_step(summary: Summary, folder: Path, program: str) -> tuple[str, str]:
    return "Point", str(folder / summary["designs"][0]["path"] / "point.json")
