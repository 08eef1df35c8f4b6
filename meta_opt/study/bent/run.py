"""Setting up a bent panel's studies. Each ends by storing the shapes that it reports."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from meta_opt.errors import InputError
from meta_opt.formats.patterns import read_coding
from meta_opt.geometry.panel import Panel, alternating
from meta_opt.problems.sheet_settings import AIMS
from meta_opt.progress import Progress
from meta_opt.solvers.bent.model import BentPanel
from meta_opt.solvers.periodic.layers import Wave
from meta_opt.study.bent.problem import ExtremeSearch, Observer
from meta_opt.study.bent.settings import (
    BendStudy,
    BentStudy,
    BentUncertaintyStudy,
    BentWorstCaseStudy,
    ShapesStudy,
)
from meta_opt.study.bent.stored import CYLINDER, FLAT, figures, random_shapes
from meta_opt.study.given_cells import read_cells
from meta_opt.study.job_trials import job_trials
from meta_opt.study.searching import best_points, check_plain_search
from meta_opt.study.settings import PREDICTED, VERIFIED
from meta_opt.study.storage.store import SPREAD, Setup, Store
from meta_opt.study.trials import of_kind

_CHUNK = 50  # random shapes in a batch

Chosen = tuple[list[str], np.ndarray]
"""The shapes to report: their roles, and their radii or heights."""


def _model(study: BentStudy, progress: Progress) -> BentPanel:
    (cells, stack), size = read_cells(study.cells), study.panel
    if len(cells) > 2 and not study.coding:
        raise InputError(f"coding: a chessboard has two cells; {len(cells)} need a file of codes")
    codes = read_coding(study.coding, len(cells)) if study.coding else None
    matrix = alternating(size.rows, size.columns) if codes is None else codes
    panel, wave = (
        Panel.of(matrix, size.supercell, stack.period_mm),
        Wave(study.theta_deg, study.phi_deg),
    )
    return BentPanel(cells, stack, panel, study.freq_hz, wave, study.accuracy, progress)


def _admit_all_shapes(study: ShapesStudy, model: BentPanel) -> None:
    spread_m = (study.heights_m[1] - study.heights_m[0]) / 2
    try:
        model.admit(study.shape_at(study.flat).severity(model.panel.size_mm, spread_m))
    except InputError as error:
        raise InputError(f"in the worst shape that heights_m allows, {error}") from None
    study.shape_at(study.flat).corners_m(model.panel, model.wavelength_mm)  # or it is too large


def prepare(
    study: BendStudy | BentUncertaintyStudy | BentWorstCaseStudy, out: Path, progress: Progress
) -> Callable[[], Setup]:
    """Refuses a study that cannot run, and writes nothing."""
    model = _model(study, progress)
    observer, objectives = Observer(study, model), {}
    choose: Callable[[Store], Chosen]
    if isinstance(study, BendStudy):
        for each in study.cylinders:
            model.admit(each.severity(model.panel.size_mm))
        choose = partial(_cylinders, study)
    elif isinstance(study, BentUncertaintyStudy):
        _admit_all_shapes(study, model)
        choose = partial(_sampled, study, observer, progress)
    else:
        _admit_all_shapes(study, model)
        searches = [ExtremeSearch(study, observer, aim) for aim in AIMS]
        check_plain_search(study.search, searches[0])
        for kind, search in zip(study.trial_kinds, searches, strict=False):
            objectives[kind] = of_kind(PREDICTED, search.objectives)
        choose = partial(_searched, study, searches, progress)
    objectives[VERIFIED] = of_kind(VERIFIED, [study.objective])

    def work(store: Store) -> None:
        """A raised budget adds a batch of its own."""
        if not store.keys(VERIFIED, raises := len(store.history()) - 1):
            roles, points = choose(store)
            batch = {"role": np.array(roles), "point": points, "parts_m2": observer.at(points)}
            trials = job_trials(study, store.inputs())
            trials.whole(store.batches(VERIFIED))
            store.add((VERIFIED, raises, 0), batch, trials.published(trials.add(batch)))

    inputs = {"cells": np.array(model.cells), "stack": np.array(model.stack.model_dump_json())}
    return lambda: Setup("", {**inputs, "coding": model.panel.coding}, objectives, work)


def _cylinders(study: BendStudy, store: Store) -> Chosen:
    radii_mm = np.array([[each.radius_mm] for each in study.cylinders])
    return [CYLINDER] * len(radii_mm), radii_mm


def _sampled(
    study: BentUncertaintyStudy, observer: Observer, progress: Progress, store: Store
) -> Chosen:
    for number in range(len(store.keys(SPREAD)), -(-study.shapes // _CHUNK)):
        points = study.space.uniform(_CHUNK, np.random.default_rng([study.seed, number]))
        store.add((SPREAD, 0, number), {"point": points, "parts_m2": observer.at(points)})
        progress("Random shapes", min((number + 1) * _CHUNK, study.shapes), study.shapes)
    points, parts_m2 = (random_shapes(study, store, each) for each in ("point", "parts_m2"))
    values = [each[study.objective.name] for each in figures(study, store.inputs(), parts_m2)]
    return [*AIMS, FLAT], np.array(
        [points[np.argmin(values)], points[np.argmax(values)], study.flat]
    )


def _searched(
    study: BentWorstCaseStudy, searches: list[ExtremeSearch], progress: Progress, store: Store
) -> Chosen:
    best = [
        best_points(study, study.search, each, k, f"Searching for the {AIMS[k]}", store, progress)
        for k, each in enumerate(searches)
    ]
    return [*AIMS, FLAT], np.array([*(each.x[0] for each in best), study.flat]).clip(
        *study.heights_m
    )
