"""The table of arrangements that ends a run."""

from pathlib import Path

from meta_opt.report.terminal import Summary, print_table


def show(summary: Summary) -> None:
    low, high = summary["band_ghz"]
    keys = ("full_wave_lobe_reduction_db", "full_wave_reduction_db")
    is_judged = all(keys[0] in each for each in summary["designs"])
    keys = keys if is_judged else ("lobe_reduction_db", "rcs_reduction_db")
    if is_judged:
        heading = "Under a metal plate's peak, at worst over {}, as a finite panel, full-wave"
    elif "radii_mm" in summary:
        heading = "Under bent metal's peak, at worst over {} and all bends, by physical optics"
    else:
        heading = "Under a metal plate's peak, at worst over {}, by local periodicity"
    print("\n" + heading.format(f"{low:g}-{high:g} GHz") + "\n")
    rows = [
        [Path(each["path"]).name, each["origin"]] + [f"{each[key]:.2f}" for key in keys]
        for each in summary["designs"]
    ]
    print_table(["design", "arrangement", "largest lobe dB", "monostatic dB"], rows)
    if failure := summary["designs"][-1].get("full_wave_failure"):
        print(f"\nThe finite panel was not solved: {failure}")


def next_step(summary: Summary, folder: Path, program: str) -> tuple[str, str]:
    return "Layouts", str(folder / "designs")
