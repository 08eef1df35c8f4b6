"""Active learning: which cells to solve after a search, and the model that learns from them."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from meta_opt.datasets.kinds import joined
from meta_opt.datasets.samples import Samples, solve_samples
from meta_opt.errors import ConvergenceError
from meta_opt.networks.evaluation import sample_errors
from meta_opt.networks.fine_tuning import fine_tuned
from meta_opt.networks.loop import Schedule
from meta_opt.networks.model import Surrogate
from meta_opt.problems.base import Search
from meta_opt.problems.cell_settings import LearningSettings
from meta_opt.study.cells.problem import LatentProblem
from meta_opt.workers.jobs import in_processes

_POOL = 3  # cells looked at for each that is solved
_JITTER = 0.15  # in the latent: about as far as the next search will stray
_CELLS_A_JOB, _BATCH = 64, 32

Arrays = Mapping[str, np.ndarray]


def solve_chosen(
    problem: LatentProblem,
    search: Search,
    settings: LearningSettings,
    earlier: Sequence[Arrays],
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """One round's cells, solved, with each one's latent and the MSE of the model so far on it."""
    count, model, variables = settings.cells, problem.model, problem.variables
    if settings.choose == "random":
        x = problem.sample(_POOL * count, rng)
    else:
        x = _near_the_best(problem, search, _POOL * count // variables.cells, rng)
    codes, films = variables.decode(x)
    codes, films = codes.reshape(-1, *codes.shape[2:]), films.repeat(codes.shape[1])
    rows = _new_rows(codes, films, earlier)
    if settings.choose == "search":
        best, rest = rows[: count // 2], rows[count // 2 :]
        if len(rest):
            freq_hz = model.recipe.dataset.sweep.freq_hz
            uncertainty = model.estimate_codes(codes[rest], films[rest], freq_hz).uncertainty
            rows = np.r_[best, rest[np.argsort(-uncertainty, kind="stable")]]
    rows = rows[:count]
    jobs = [
        partial(solve_samples, model.recipe.dataset, codes[some], films[some])
        for some in np.array_split(rows, -(-len(rows) // _CELLS_A_JOB))
    ]
    solved = joined(in_processes(jobs))
    samples, is_converged = solved.converged(), solved.is_converged()
    if not is_converged.any():
        raise ConvergenceError("active learning: none of the chosen cells converged")
    return {
        **samples._asdict(),
        "latent": variables.latents(x)[rows[is_converged]],
        "mse_before": sample_errors(model, samples),
    }


def _near_the_best(
    problem: LatentProblem, search: Search, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The search's leading points, then their neighbours."""
    best = search.x[problem.leaders(search)[: max(1, count // (4 * _POOL))]]
    near = np.resize(best, (count - len(best), best.shape[1]))
    latents = near[:, problem.variables.latent_columns]
    latents += _JITTER * rng.standard_normal(latents.shape)
    film = problem.variables.latent_columns.stop  # candidates are tried on every film
    near[:, film] = rng.uniform(0, problem.space.upper[film], len(near))
    return np.r_[best, near]


def _new_rows(codes: np.ndarray, films: np.ndarray, earlier: Sequence[Arrays]) -> np.ndarray:
    """The first of each cell that no earlier round solved; the very first, if there is none."""
    seen = {
        (code.tobytes(), film)
        for batch in earlier
        for code, film in zip(batch["code"], batch["sheet_ohms"], strict=True)
    }
    first: dict[tuple[bytes, float], int] = {}
    for row, (code, film) in enumerate(zip(codes, films, strict=True)):
        first.setdefault((code.tobytes(), film), row)
    return np.array([row for key, row in first.items() if key not in seen] or [0])


def learnt_model(
    model: Surrogate, rounds: Sequence[Arrays], settings: LearningSettings, seed: int
) -> Surrogate:
    """A copy of the study's first `model`, fine-tuned on the cells of all `rounds`."""
    samples = joined(Samples(*(batch[name] for name in Samples._fields)) for batch in rounds)
    latents = np.concatenate([batch["latent"] for batch in rounds])
    schedule = Schedule(seed, settings.epochs, _BATCH, settings.learning_rate, 0.0)
    return fine_tuned(model, samples, latents, schedule)
