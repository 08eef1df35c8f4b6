"""The table of arrangements that ends a run."""

from pathlib import Path

from meta_opt.report.terminal import Summary, print_table


def show(summary: Summary) -> None:
    low, high = summary["band_ghz"]
    print(
        f"\nUnder a metal plate's peak, at worst over {low:g}-{high:g} GHz, by local periodicity\n"
    )
    rows = [
        [Path(each["path"]).name, each["origin"]]
        + [f"{each[key]:.2f}" for key in ("lobe_reduction_db", "rcs_reduction_db")]
        for each in summary["designs"]
    ]
    print_table(["design", "arrangement", "largest lobe dB", "monostatic dB"], rows)


def next_step(summary: Summary, folder: Path, program: str) -> tuple[str, str]:
    return "Layouts", str(folder / "designs")
