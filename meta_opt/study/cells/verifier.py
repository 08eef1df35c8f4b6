"""A user's simulator as an independent check of the designs that a study reports."""

import itertools
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from meta_opt.errors import EvaluationError, reason_for
from meta_opt.formats.spectra import resampled
from meta_opt.problems.external.calls import succeeded
from meta_opt.problems.external.simulator import Simulator
from meta_opt.progress import Progress
from meta_opt.study.cells.overlays import keep_overlays, read_overlays
from meta_opt.study.storage.store import CHECKED, Setup, Store


def with_verifier(
    study: Any, freq_hz: np.ndarray, build: Callable[[], Setup], out: Path, progress: Progress
) -> Callable[[], Setup]:
    """`build`, with work that keeps the study's overlays first and asks its verifier last.

    Without a verifier, an evaluator that simulates stands for one.
    """
    overlays = read_overlays(study.overlays)
    settings = study.verifier or (
        study.evaluator if getattr(study, "is_simulated", False) else None
    )
    simulator = Simulator(settings, "verifier", freq_hz) if settings else None

    def built() -> Setup:
        setup = build()

        def work(store: Store) -> None:
            keep_overlays(out, overlays)
            setup.work(store)
            if simulator:
                _verify_reported(simulator, store, progress)

        return setup._replace(work=work)

    return built


def _verify_reported(simulator: Simulator, store: Store, progress: Progress) -> None:
    """Simulate the cells of each design that it has no result for yet."""
    from meta_opt.study.cells.outcome import CellOutcome, ExternalResult
    from meta_opt.study.results import outcome_of

    outcome = outcome_of(store)
    assert isinstance(outcome, CellOutcome)
    most, label = getattr(simulator.settings, "designs", None), simulator.settings.label
    done = {
        trial
        for trial, each in outcome.verifier_results.items()
        if (each.digest, each.label, each.failure) == (simulator.digest, label, "")
    }
    designs = {
        trial: outcome.solved(trial) for trial in outcome.reported()[:most] if trial not in done
    }
    cells = [(cell, each.stack) for each in designs.values() for cell in each.cells]
    number = len(store.keys(CHECKED))
    with closing(simulator.spectra(cells)) as spectra:
        for count, (trial, design) in enumerate(designs.items()):
            progress("Verifier", count, len(designs))
            try:
                found, failure = succeeded(itertools.islice(spectra, len(design.cells))), ""
                gamma = np.array([resampled(each, design.freq_hz) for each in found])
            except EvaluationError as error:
                gamma, failure = design.gamma * np.nan, reason_for(error)
            result = ExternalResult(simulator.digest, label, trial, gamma, failure)._asdict()
            store.add(
                (CHECKED, 0, number + count), {key: np.array(each) for key, each in result.items()}
            )
            progress("Verifier", count + 1, len(designs))
