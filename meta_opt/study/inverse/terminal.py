"""The table of targets that ends a run."""

from pathlib import Path

from meta_opt.report.terminal import Summary, print_table
from meta_opt.study.cells.terminal import show_effort


def show(summary: Summary) -> None:
    print("\nMSE against the target: the surrogate's own estimate, then the solver's\n")
    designs, errors = summary["designs"], list(summary["median"])
    rows = [
        [each["target"], Path(each["path"]).name, f"{each['sheet_ohms']:g}"]
        + [f"{each[key]:.1e}" for key in errors]
        + ["yes" if each["reached"] else "no"]
        for each in designs
    ]
    if len(designs) > 1:
        reached = f"{sum(each['reached'] for each in designs)} of {len(designs)}"
        rows.append(
            ["median", "", "", *(f"{summary['median'][key]:.1e}" for key in errors), reached]
        )
    print_table(["target", "design", "ohm/sq", "surrogate", "decoded", "polished", "reached"], rows)
    notes = [
        f"{each['target']}: {each['statement']}"
        for each in designs
        if len(designs) == 1 or not each["reached"]
    ]
    notes += [f"{name}: no design was solved." for name in summary["unsolved_targets"]]
    if notes:
        print("", *notes, sep="\n")
    show_effort(summary)


def next_step(summary: Summary, folder: Path, program: str) -> tuple[str, str]:
    return "Layouts", str(folder / "designs")
