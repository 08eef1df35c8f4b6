"""The files of one run of a comparison: what it returned, and its evaluations."""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from meta_opt.files import replacing, write_text
from meta_opt.formats.tables import table_csv
from meta_opt.optimisers.evaluations import Evaluations
from meta_opt.problems.base import violation
from meta_opt.problems.specs import CellSpec, ProblemSpec
from meta_opt.report.cell_files import write_cell
from meta_opt.study.comparison.result import Result
from meta_opt.study.outcome import Solved


def _feasible_points(result: Result) -> list[int]:
    """The numbers of the returned points, without those that break a constraint."""
    return np.flatnonzero(~(violation(result.objectives, result.returned) > 0)).tolist()


def solved_points(result: Result, spec: ProblemSpec) -> dict[int, Solved]:
    """The cells of each feasible, verified point, by its number. Empty for other problems."""
    if not (isinstance(spec, CellSpec) and result.designs):
        return {}
    keys = ("codes", "sheet_ohms", "freq_hz", "gamma")
    codes, films, freq_hz, gamma = (result.designs[key] for key in keys)
    cells = spec.cell_symmetry.cell_of(codes)
    return {
        k: Solved(cells[k], spec.stack.with_film(films[k]), freq_hz[k], gamma[k])
        for k in _feasible_points(result)
        if np.isfinite(gamma[k]).all()
    }


def write_run(path: Path, result: Result, spec: ProblemSpec) -> None:
    """Write a run's feasible points as ``points.csv`` in the folder `path`, with any cells."""
    values = result.returned.tolist()
    params = result.facts["params"] or [{}] * len(values)
    rows = [
        {"point": k, **dict(zip(result.columns, values[k], strict=True)), **params[k]}
        for k in _feasible_points(result)
    ]
    write_text(path / "points.csv", table_csv(rows))
    for number, (cells, stack, freq_hz, gamma) in solved_points(result, spec).items():
        folder = path / f"point-{number:02d}" if len(result.objectives) > 1 else path
        folder.mkdir(exist_ok=True)
        for k, cell in enumerate(cells):
            stem = folder / (f"cell{k}" if len(cells) > 1 else "cell")
            write_cell(stem, cell, stack, freq_hz, gamma[k])
        write_text(folder / "stack.yaml", stack.to_yaml())


def write_evaluations(path: Path, result: Result, chunks: Iterable[Evaluations]) -> None:
    """Write ``evaluations.csv`` in the folder `path`, a chunk at a time."""
    header = [*result.columns, "batch", "seconds"]
    header += [*(f"x{k}" for k in range(result.facts["variables"])), "failure"]
    with (
        replacing(path / "evaluations.csv") as scratch,
        scratch.open("w", newline="", encoding="utf-8") as file,
    ):
        file.write(table_csv([dict.fromkeys(header)]).splitlines(keepends=True)[0])
        for chunk in chunks:
            numbers = np.c_[chunk.values, chunk.batch, chunk.seconds, chunk.x].tolist()
            rows = ([*row, failure] for row, failure in zip(numbers, chunk.failure, strict=True))
            csv.writer(file, lineterminator="\n").writerows(rows)
