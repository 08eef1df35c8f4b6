"""The table of moments or of shapes that ends a run."""

from pathlib import Path

from meta_opt.report.terminal import Summary, print_table
from meta_opt.study.sheets.mesh_error import correction_in_words


def show(summary: Summary) -> None:
    (_spread if "agreement" in summary else _extremes)(summary)
    print(f"\n{correction_in_words(summary.get('mesh_correction_db'))}")


def _spread(summary: Summary) -> None:
    print(
        "\n{predicted:,} predicted shapes, beside {verified:,} others by the solver\n".format(
            **summary["evaluations"]
        )
    )
    rows = [
        [name, *map(format, each.values(), (".2f", ".3f", ".2f"), strict=False)]
        for name, each in summary["agreement"].items()
    ]
    print_table(
        ["difference in the", "RMS standard errors", "chance of that", "on the same shapes"], rows
    )
    print(
        "\nThe widest deviation, at phi {phi_deg:g}, theta {theta_deg:g}, {polarisation}: "
        "{deviation_db:.2f} dB predicted, {solver_deviation_db:.2f} dB in the solver's "
        "sample".format(**summary["widest"])
    )


def _extremes(summary: Summary) -> None:
    print("\nSolver-verified shapes: RCS over the sector\n")
    keys = ("sector_dbsm", "mesh_sector_dbsm", "predicted_sector_dbsm")
    rows = [
        [name, Path(each["path"]).name, *(f"{each[key]:.2f}" for key in keys)]
        for name, each in zip(("highest", "lowest", "flat"), summary["designs"], strict=True)
    ]
    print_table(["shape", "design", "dBsm", "on the model's mesh", "predicted"], rows)


def next_step(summary: Summary, folder: Path, program: str) -> tuple[str, str]:
    return "Shapes", str(folder / "designs")
