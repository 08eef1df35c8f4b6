"""What any study of cells prints after its own table."""

from pathlib import Path

from meta_opt.report.terminal import Summary, print_table


def _show_verifier(summary: Summary) -> None:
    is_pair = "phase_error_deg" in summary["designs"][0]
    print(f"\nBy {summary['verifier']}{', by local periodicity' if is_pair else ''}\n")
    columns = {
        "rcs_reduction_db": ("reduction dB", "{:.2f}"),
        "phase_error_deg": ("from 180 deg", "{:.1f}"),
        "mse": ("MSE", "{:.1e}"),
        "difference": ("largest difference in gamma", "{:.4f}"),
    }
    designs = {Path(each["path"]).name: each for each in summary["designs"]}
    if succeeded := {name: each for name, each in designs.items() if "verifier_difference" in each}:
        shown = [key for key in columns if f"verifier_{key}" in next(iter(succeeded.values()))]
        rows = [
            [name, *(columns[key][1].format(each[f"verifier_{key}"]) for key in shown)]
            for name, each in succeeded.items()
        ]
        print_table(["design", *(columns[key][0] for key in shown)], rows)
    for name, each in designs.items():
        if "verifier_failure" in each:
            print(f"{name} failed: {each['verifier_failure']}")


def show_effort(summary: Summary) -> None:
    """The verifier's figures, and each round of active learning."""
    if "verifier" in summary:
        _show_verifier(summary)
    for number, each in enumerate(summary.get("learning", ()), start=1):
        print(
            "\n" * (number == 1) + f"Learning round {number}: the model's MSE on "
            f"{each['cells']:,} new cells was {each['mse_before']:.1e}"
        )
