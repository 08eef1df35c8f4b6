"""The table of designs that ends a run."""

import textwrap
from pathlib import Path

from meta_opt.problems.objectives.bands import as_bands, bands_in_words
from meta_opt.report.terminal import Summary, print_table
from meta_opt.study.cells.terminal import show_effort


def show(summary: Summary) -> None:
    bands, designs = bands_in_words(as_bands(summary["band_ghz"]), "-"), summary["designs"]
    listed, ranking, chosen = summary["listed"], summary["ranked_by"], summary["recommended"]
    is_pair = "phase_error_deg" in designs[0]
    columns: dict[str, tuple[str, str]] = {
        "rank": ("rank", "{}"),
        "sheet_ohms": ("ohm/sq", "{:g}"),
        "supercell": ("supercell", "{}"),
        **{each["key"]: (each["name"], "{:.4g}") for each in listed},
        "feasible": ("keeps limits", "{}"),
        "objective_db": ("objective", "{:.2f}"),
        "full_wave_reduction_db": ("full-wave", "{:.2f}"),
        "rcs_reduction_db": ("local" if is_pair else "reduction", "{:.2f}"),
        "absorption_db": ("absorbed", "{:.2f}"),
        "phase_error_deg": ("from 180 deg", "{:.1f} "),
        "worst_case_db": ("worst case", "{:.2f}"),
        "kept_by_90_percent_db": ("90% keep", "{:.2f}"),
        "yield": ("yield", "{:.0%}"),
    }
    shown = [key for key in columns if any(key in each for each in designs)]

    title = f"worst RCS reduction over {bands}, in dB"
    if listed:
        title = f"each figure at its worst. RCS reductions are over {bands}, in dB"

    def cell(design: Summary, key: str) -> str:
        if key == "feasible":
            return "yes" if design[key] else "no"
        is_bracketed = key == "phase_error_deg" and not design["phase_counts"]
        return ("({:.1f})" if is_bracketed else columns[key][1]).format(design[key])

    print(f"\nSolver-verified designs: {title}\n")
    rows = [
        [Path(each["path"]).name, *(cell(each, key) if key in each else "-" for key in shown)]
        for each in designs
    ]
    print_table(["design", *(columns[key][0] for key in shown)], rows)
    print()
    notes = [f"Ranked by {ranking['label'].lower()}: {ranking['words']}."]
    notes += [
        f"{each['name']}: {'; '.join(filter(None, (each['words'], each['limit'])))}."
        for each in listed
        if each["key"] != ranking["key"]
    ]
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
    show_effort(summary)


def next_step(summary: Summary, folder: Path, program: str) -> tuple[str, str]:
    return "Layouts", str(folder / "designs")
