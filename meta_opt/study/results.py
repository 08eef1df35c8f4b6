"""From the database to the files that a user opens: summary, report, tables and layouts."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from meta_opt.errors import InputError, MetaOptError
from meta_opt.files import write_text
from meta_opt.formats.gds import write_gds
from meta_opt.formats.patterns import write_pattern
from meta_opt.formats.spectra import spectrum_csv
from meta_opt.geometry.patterns import whole_cell
from meta_opt.problems import chessboard
from meta_opt.problems.verified import VerifiedPair, band_hz, unpack_pairs
from meta_opt.progress import Progress, quietly
from meta_opt.report.front import Design, reported_designs, solved_designs
from meta_opt.report.page import report_page
from meta_opt.study.folder import DESIGNS_FOLDER, REPORT_FILE, SUMMARY_FILE, open_folder
from meta_opt.study.settings import Study
from meta_opt.study.store import PREDICTED, VERIFIED, Store

SUMMARY_VERSION = 1
TRIALS_FILE = "trials.csv"


def report_study(folder: Path | str, storage: str | None = None) -> dict[str, Any]:
    """Write a study's summary, report and designs again, from what its database holds."""
    with open_folder(Path(folder), storage) as store:
        return write_results(store, Path(folder))


def export_study(
    folder: Path | str, trials: Sequence[int] = (), storage: str | None = None
) -> list[Path]:
    """Write a table of every verified pair, and the layouts of `trials` or the reported ones."""
    folder = Path(folder)
    with open_folder(folder, storage) as store:
        study = store.study()
        designs = _designs(verified_pairs(store), study)
    by_trial = {design.trial: design for design in designs}
    if unknown := sorted(set(trials) - set(by_trial)):
        raise InputError(
            f"no verified trial {unknown[0]} has a result; the last is {max(by_trial)}"
        )
    chosen = [by_trial[number] for number in trials] or reported_designs(designs, study)
    rows, table = [_row(design) for design in designs], io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_text(folder / TRIALS_FILE, table.getvalue())
    return [folder / TRIALS_FILE, *(_write_design(folder, design, study) for design in chosen)]


def verified_pairs(store: Store) -> list[VerifiedPair]:
    """Every pair that went to the solver; a pair's index is its trial number."""
    return [pair for batch in store.batches(VERIFIED) for pair in unpack_pairs(batch)]


def write_results(store: Store, folder: Path, progress: Progress = quietly) -> dict[str, Any]:
    progress("Writing the report", 0, 1)
    study, pairs = store.study(), verified_pairs(store)
    designs = _designs(pairs, study)
    reported = reported_designs(designs, study)
    counts = {
        "predicted": sum(len(batch["values"]) for batch in store.batches(PREDICTED)),
        "verified": len(designs),
        "failed": len(pairs) - len(designs),
    }
    paths = [
        _write_design(folder, design, study).relative_to(folder).as_posix() for design in reported
    ]
    summary = {
        "format_version": SUMMARY_VERSION,
        "name": study.name,
        "seed": study.seed,
        "band_ghz": list(study.band_ghz),
        "figures_from": "the solver at standard accuracy, by local periodicity",
        "optuna_studies": {kind: store.optuna_name(kind) for kind in (VERIFIED, PREDICTED)},
        "evaluations": counts,
        "designs": [
            {"path": path, **_row(design)} for path, design in zip(paths, reported, strict=True)
        ],
    }
    write_text(folder / REPORT_FILE, report_page(study.name, study, designs, reported, counts))
    write_text(folder / SUMMARY_FILE, json.dumps(summary, indent=2) + "\n")
    progress("Writing the report", 1, 1)
    return summary


def pair_csv(pair: VerifiedPair, study: Study) -> str:
    """The solved chessboard and both cells against frequency."""
    gamma = torch.tensor(pair.gamma)
    columns = {
        "f_ghz": band_hz(study.band_ghz) / 1e9,
        "reduction_db": chessboard.reduction_db(gamma).numpy(),
        "absorption_db": chessboard.absorption_db(gamma).numpy(),
        "phase_difference_deg": 180 + chessboard.phase_offset_deg(gamma).numpy(),
        **{f"abs_gamma{k}": abs(each) for k, each in enumerate(pair.gamma)},
    }
    text = io.StringIO()
    np.savetxt(
        text,
        np.column_stack(list(columns.values())),
        "%.6g",
        ",",
        header=",".join(columns),
        comments="",
    )
    return text.getvalue()


def _designs(pairs: list[VerifiedPair], study: Study) -> list[Design]:
    designs = solved_designs(pairs, study)
    if not designs:
        reason = f"every solve failed: {pairs[-1].failure}" if pairs else "run the study to its end"
        raise MetaOptError(f"no pair has been verified; {reason}")
    return designs


def _row(design: Design) -> dict[str, Any]:
    pair = design.pair
    flags = {"phase_counts": design.phase_counts, "on_front": design.on_front}
    return {
        "trial": design.trial,
        "sheet_ohms": pair.sheet_ohms,
        **pair.figures,
        **flags,
        "round": pair.origin,
    }


def _write_design(folder: Path, design: Design, study: Study) -> Path:
    path, pair = folder / DESIGNS_FOLDER / design.name, design.pair
    path.mkdir(parents=True, exist_ok=True)
    for k, cell in enumerate(whole_cell(pair.codes)):
        write_pattern(path / f"cell{k}.txt", cell)
        write_gds(path / f"cell{k}.gds", cell, study.stack.period_mm)
        write_text(path / f"cell{k}.csv", spectrum_csv(band_hz(study.band_ghz), pair.gamma[k]))
    write_text(path / "pair.csv", pair_csv(pair, study))
    write_text(path / "stack.yaml", study.stack.with_film(pair.sheet_ohms).to_yaml())
    return path
