"""A study's summary, as the text that ends its run."""

import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from meta_opt.report.terminal import Summary, print_table
from meta_opt.study.kinds import part_of


def show_summary(summary: Summary, folder: Path, storage: str | None) -> None:
    terminal = part_of(summary["problem"], "terminal")
    terminal.show(summary)
    for reason, count in summary.get("failed_predictions", {}).items():
        print(f"{count:,} of the search's evaluations failed: {reason}")
    if not summary["finished"]:
        print("\nThe study is unfinished, so these results may change. `study run` resumes it.")
    program = "meta-opt" if shutil.which("meta-opt") else shlex.quote(sys.argv[0])
    print(f"\nReport   {folder / 'report.html'}")
    print("{:<9}{}".format(*terminal.next_step(summary, folder, program)))
    options = " --storage URL" if storage else ""
    print(f"Trials   {program} study dashboard {shlex.quote(str(folder))}{options}")


def show_estimate(name: str, stages: Sequence[Any]) -> None:
    total = _duration(sum(each.seconds for each in stages if not each.is_limit))
    beside = ", beside your own simulator's time" * any(each.is_limit for each in stages)
    print(f"{name} is valid. It should take about {total} on this machine{beside}.\n")
    rows = [[each.name, "at most " * each.is_limit + _duration(each.seconds)] for each in stages]
    print_table(["stage", "time"], rows)


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
