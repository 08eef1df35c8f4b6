"""The table of shapes that ends a run."""

from pathlib import Path

from meta_opt.report.terminal import Summary, print_table


def show(summary: Summary) -> None:
    low, high = summary["band_ghz"]
    print(f"\nReduction in dB, at worst over {low:g}-{high:g} GHz, by physical optics\n")
    rows = [
        [each["shape"], Path(each["path"]).name]
        + [f"{each[key]:.2f}" for key in ("reduction_db", "plate_reduction_db")]
        for each in sorted(summary["designs"], key=lambda each: each["trial"])
    ]
    print_table(["shape", "design", "from metal of that shape", "from the flat plate"], rows)
    if "kept_db" in summary:
        kept = (f"{share}% keep {db:.2f} dB" for share, db in summary["kept_db"].items())
        print(f"\nOf {summary['shapes']:,} random shapes, from the flat plate: {', '.join(kept)}")
        print(f"Their mean RCS is {summary['mean_reduction_db']:.2f} dB under their metal's")


def next_step(summary: Summary, folder: Path, program: str) -> tuple[str, str]:
    return "Shapes", str(folder / "designs")
