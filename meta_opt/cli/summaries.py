"""A study's summary, as the text that ends its run."""

import itertools
import shlex
import shutil
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from meta_opt.formats.tables import Table

Summary = dict[str, Any]


def show_summary(summary: Summary, folder: Path, storage: str | None) -> None:
    show = {"pair": _pairs, "inverse": _cells, "tune": _trials, "compare": _ranking}
    show |= {"uncertainty": _spread, "worst_case": _extremes, "stack": _pairs, "coding": _codings}
    show[summary["problem"]](summary)
    if "verifier" in summary:
        _opinions(summary)
    for reason, count in summary.get("failed_predictions", {}).items():
        print(f"{count:,} of the search's evaluations failed: {reason}")
    for number, each in enumerate(summary.get("learning", ()), start=1):
        print(
            "\n" * (number == 1) + f"Learning round {number}: the model's MSE on "
            f"{each['cells']:,} new cells was {each['mse_before']:.1e}"
        )
    if not summary["finished"]:
        print("\nThe study is unfinished, so these results may change. `study run` resumes it.")
    program = "meta-opt" if shutil.which("meta-opt") else shlex.quote(sys.argv[0])
    print(f"\nReport   {folder / 'report.html'}")
    if "best_recipe" in summary:
        recipe = shlex.quote(str(folder / summary["best_recipe"]))
        print(f"Train    {program} surrogate train {recipe} --out my-model")
    elif "tables" in summary:
        print(f"Paper    {folder / 'figures'} and {folder / 'tables'}")
    elif summary["problem"] in ("uncertainty", "worst_case"):
        print(f"Shapes   {folder / 'designs'}")
    else:
        print(f"Layouts  {folder / 'designs'}")
    options = " --storage URL" if storage else ""
    print(f"Trials   {program} study dashboard {shlex.quote(str(folder))}{options}")


def show_estimate(name: str, stages: Sequence[Any]) -> None:
    total = _duration(sum(each.seconds for each in stages if not each.is_limit))
    beside = ", beside your own simulator's time" * any(each.is_limit for each in stages)
    print(f"{name} is valid. It should take about {total} on this machine{beside}.\n")
    rows = [[each.name, "at most " * each.is_limit + _duration(each.seconds)] for each in stages]
    _table(["stage", "time"], rows)


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def _table(header: list[str], rows: list[list[str]]) -> None:
    """The first column to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    for name, *cells in (header, *rows):
        print(name.ljust(first), *map(str.rjust, cells, widths), sep="  ")


def _pairs(summary: Summary) -> None:
    (low, high), designs = summary["band_ghz"], summary["designs"]
    is_pair = "phase_error_deg" in designs[0]
    columns = {
        "rank": ("rank", "{}"),
        "sheet_ohms": ("ohm/sq", "{:g}"),
        "objective_db": ("objective", "{:.2f}"),
        "full_wave_reduction_db": ("full-wave", "{:.2f}"),
        "rcs_reduction_db": ("local" if is_pair else "reduction", "{:.2f}"),
        "absorption_db": ("absorbed", "{:.2f}"),
        "phase_error_deg": ("from 180 deg", "{:.1f} "),
        "worst_case_db": ("worst case", "{:.2f}"),
        "kept_by_90_percent_db": ("90% keep", "{:.2f}"),
        "yield": ("yield", "{:.0%}"),
    }
    ranking, chosen = summary["ranked_by"], summary["recommended"]
    shown = [key for key in columns if any(key in each for each in designs)]

    def cell(design: Summary, key: str) -> str:
        is_bracketed = key == "phase_error_deg" and not design["phase_counts"]
        return ("({:.1f})" if is_bracketed else columns[key][1]).format(design[key])

    print(f"\nSolver-verified designs: worst RCS reduction over {low:g}-{high:g} GHz, in dB\n")
    rows = [
        [Path(each["path"]).name, *(cell(each, key) if key in each else "-" for key in shown)]
        for each in designs
    ]
    _table(["design", *(columns[key][0] for key in shown)], rows)
    print()
    notes = [f"Ranked by {ranking['label'].lower()}: {ranking['words']}."]
    if is_pair and "full_wave_reduction_db" in shown:
        notes.append("Local and absorbed are by local periodicity, without the cells' coupling.")
    if pass_db := {each["pass_db"] for each in designs if "pass_db" in each}:
        notes.append(
            f"Yield: the share of boards, within the tolerances, that keep {pass_db.pop():.1f} dB."
        )
    notes += [
        f"{Path(each['path']).name} may be worse than this: {each['caveat']}."
        for each in designs
        if "caveat" in each
    ]
    print(*(textwrap.fill(each, 100) for each in notes), sep="\n")
    if is_pair and not all(each["phase_counts"] for each in designs):
        print("A phase in brackets does not count: |gamma| falls below the floor.")
    built = next(each for each in designs if each["trial"] == chosen["trial"])
    advice = f"Build {Path(built['path']).name}, rank {built['rank']}. {chosen['reason']}"
    print("", textwrap.fill(advice, 100), sep="\n")
    if "stack" in built:
        print(f"Its stack, from the lit side: {built['stack']} / metal")


def _opinions(summary: Summary) -> None:
    is_pair = "phase_error_deg" in summary["designs"][0]
    print(f"\nBy {summary['verifier']}{', by local periodicity' if is_pair else ''}\n")
    columns = {
        "rcs_reduction_db": ("reduction dB", "{:.2f}"),
        "phase_error_deg": ("from 180 deg", "{:.1f}"),
        "mse": ("MSE", "{:.1e}"),
        "difference": ("largest difference in gamma", "{:.4f}"),
    }
    designs = {Path(each["path"]).name: each for each in summary["designs"]}
    if sound := {name: each for name, each in designs.items() if "verifier_difference" in each}:
        shown = [key for key in columns if f"verifier_{key}" in next(iter(sound.values()))]
        rows = [
            [name, *(columns[key][1].format(each[f"verifier_{key}"]) for key in shown)]
            for name, each in sound.items()
        ]
        _table(["design", *(columns[key][0] for key in shown)], rows)
    for name, each in designs.items():
        if "verifier_failure" in each:
            print(f"{name} failed: {each['verifier_failure']}")


def _codings(summary: Summary) -> None:
    low, high = summary["band_ghz"]
    print(
        f"\nUnder a metal plate's peak, at worst over {low:g}-{high:g} GHz, by local periodicity\n"
    )
    rows = [
        [Path(each["path"]).name, each["origin"]]
        + [f"{each[key]:.2f}" for key in ("lobe_reduction_db", "rcs_reduction_db")]
        for each in summary["designs"]
    ]
    _table(["design", "arrangement", "largest lobe dB", "monostatic dB"], rows)


def _cells(summary: Summary) -> None:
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
    _table(["target", "design", "ohm/sq", "surrogate", "decoded", "polished", "reached"], rows)
    notes = [
        f"{each['target']}: {each['statement']}"
        for each in designs
        if len(designs) == 1 or not each["reached"]
    ]
    notes += [f"{name}: no design was solved." for name in summary["unsolved_targets"]]
    if notes:
        print("", *notes, sep="\n")


def _spread(summary: Summary) -> None:
    print(
        "\n{predicted:,} predicted shapes, beside {verified:,} others by the solver\n".format(
            **summary["evaluations"]
        )
    )
    rows = [
        [name, *map(format, each.values(), (".2f", ".3f", ".2f"))]
        for name, each in summary["agreement"].items()
    ]
    _table(
        ["difference in the", "RMS standard errors", "chance of that", "on the same shapes"], rows
    )
    print(
        "\nThe widest deviation, at phi {phi_deg:g}, theta {theta_deg:g}, {polarisation}: "
        "{deviation_db:.2f} dB predicted, {solver_deviation_db:.2f} dB in the solver's "
        "sample".format(**summary["widest"])
    )


def _extremes(summary: Summary) -> None:
    print("\nSolver-verified shapes: RCS over the sector\n")
    rows = [
        [name, Path(each["path"]).name]
        + [f"{each[key]:.2f}" for key in ("sector_dbsm", "predicted_sector_dbsm")]
        for name, each in zip(("highest", "lowest", "flat"), summary["designs"], strict=True)
    ]
    _table(["shape", "design", "dBsm", "predicted"], rows)


def _ranking(summary: Summary) -> None:
    ((unit, amount),) = summary["budget"].items()
    print(f"\nThe returned designs, verified: {amount:,} {unit} a run; seeds: {summary['seeds']}")
    headers = {"rank": "rank", "value": "interquartile mean", "low": "95% from", "high": "to"}
    headers |= {
        "predicted": "predicted",
        "igd_plus": "IGD+",
        "behind_first": "significantly behind the first",
    }
    for name, group in itertools.groupby(summary["tables"]["ranking"], lambda row: row["problem"]):
        rows = list(group)
        shown = Table("", headers, rows).shown
        print()
        _table(
            [f"{name}: {rows[0]['objective']}", *shown.values()],
            [[row["optimiser"], *(Table.text(row[key]) for key in shown)] for row in rows],
        )
    print("", *(textwrap.fill(each, 100) for each in summary["outcome"]), sep="\n")
    if failures := summary["tables"].get("failures"):
        count = summary["evaluations"]["failed"]
        print(f"\n{count:,} evaluations failed, such as by: {failures[0]['reason']}")


def _trials(summary: Summary) -> None:
    print(
        "\n{complete} trials complete, {pruned} pruned, {failed} failed\n".format(
            **summary["evaluations"]
        )
    )
    if variants := summary["variants"]:
        columns = {
            "variant": "{variant}",
            "seeds": "{seeds}",
            "test MSE": "{test_mse:.2e}",
            "range": "{test_mse_range[0]:.2e} to {test_mse_range[1]:.2e}",
        }
        if is_of_cells := "own_test_mse" in variants[0]:
            columns |= {"pixels": "{test_pixel_accuracy:.1%}", "own MSE": "{own_test_mse:.2e}"}
            columns |= {"own pixels": "{own_test_pixel_accuracy:.1%}"}
        columns |= {"CPU s": "{seconds:.0f}"}
        _table([*columns], [[form.format(**row) for form in columns.values()] for row in variants])
        if is_of_cells:
            print("\n'own' is on fresh cells from the generator that a variant trained on.")
        return
    best = summary["designs"][0]
    keys = [key for key in (*summary["keys"], "validation_error", "test_mse") if key in best]
    cells = [f"{best[key]:.3g}" if isinstance(best[key], float) else str(best[key]) for key in keys]
    _table(["best trial", str(best["trial"])], [*map(list, zip(keys, cells, strict=True))])
