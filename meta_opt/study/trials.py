"""Evaluations as the Optuna trials that a person browses."""

from collections.abc import Sequence

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from meta_opt.problems.base import Space, Verdict, best_first
from meta_opt.study.optuna_tables import Artifact, Trial
from meta_opt.study.settings import Study

PUBLISHED_PREDICTIONS = 800
"""The dashboard slows down past this many trials of 65 parameters. Our tables keep them all."""

_ARTIFACTS = (("design.png", "image/png"), ("spectrum.csv", "text/csv"))

Published = tuple[dict[str, BaseDistribution], list[Trial]]


def predicted_trials(
    space: Space,
    x: np.ndarray,
    values: np.ndarray,
    costs: np.ndarray,
    generation: int,
    generations: int,
) -> Published:
    """A generation's share of the published trials: its best, by Pareto rank."""
    distributions: dict[str, BaseDistribution] = {
        name: CategoricalDistribution(space.choices[name])
        if name in space.choices
        else FloatDistribution(low, high)
        for name, low, high in zip(space.names, space.lower, space.upper, strict=True)
    }
    before, after = (PUBLISHED_PREDICTIONS * k // generations for k in (generation, generation + 1))
    sound = np.flatnonzero(np.isfinite(costs).all(axis=1))
    chosen = sound[best_first(costs[sound])[: after - before]]
    attributes = {"source": "surrogate prediction", "generation": generation}
    return distributions, [Trial(values[k].tolist(), space.named(x[k]), attributes) for k in chosen]


def verdict_trials(study: Study, verdicts: Sequence[Verdict], first_number: int) -> Published:
    distributions = {name: kind for each in verdicts for name, (_, kind) in each.params.items()}
    trials, source = [], {"source": study.job_source}
    for number, verdict in enumerate(verdicts, start=first_number):
        params = {name: value for name, (value, _) in verdict.params.items()}
        if verdict.failure:
            trials.append(Trial(None, params, {**source, "failure": verdict.failure}))
            continue
        # The dashboard draws these on request, so an id need only say what to draw.
        artifacts = [
            Artifact(f"{study.name.encode().hex()}-{number}-{k}", *file)
            for k, file in enumerate(_ARTIFACTS * verdict.is_drawn)
        ]
        figures = {**source, **verdict.figures}
        trials.append(
            Trial(verdict.values, params, figures, artifacts, verdict.curve, verdict.is_pruned)
        )
    return distributions, trials


def parse_artifact_id(artifact_id: str) -> tuple[str, int, str]:
    """The study's name, the trial's number and the file's name."""
    name, number, kind = artifact_id.split("-")
    return bytes.fromhex(name).decode(), int(number), _ARTIFACTS[int(kind)][0]
