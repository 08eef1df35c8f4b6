"""How close a sheet's surrogate is to the solver, on shapes that it has never seen."""

from typing import Any

import numpy as np

from meta_opt.datasets.samples import TEST
from meta_opt.datasets.shapes import Shapes
from meta_opt.errors import InputError
from meta_opt.networks.cache import held_out_samples
from meta_opt.networks.sheets.model import SheetModel
from meta_opt.networks.sheets.recipe import MAX_SHAPES
from meta_opt.progress import Progress, quietly
from meta_opt.solvers.surface.directions import POLARISATIONS


def evaluate_sheet_model(
    model: SheetModel, count: int = 300, seed: int = 0, progress: Progress = quietly
) -> dict[str, Any]:
    """Solve `count` fresh shapes of the model's recipe, and score the model on them."""
    if not 2 <= count <= MAX_SHAPES or not 0 <= seed < 2**32:
        raise InputError(f"the count must be from 2 to {MAX_SHAPES:,}, and the seed 0 or more")
    data = model.recipe.dataset.model_copy(update={"seed": seed})
    shapes = held_out_samples(data, TEST, count, progress)
    solved, predicted = data.rcs_dbsm(shapes.field_m), model.predict_shapes(shapes.heights_m)
    by_curve = [
        {
            "phi_deg": phi,
            "polarisation": letter,
            **_figures(predicted[:, c, :, p], solved[:, c, :, p]),
        }
        for c, phi in enumerate(data.phi_deg)
        for p, letter in enumerate(POLARISATIONS)
    ]
    return {"count": count, "seed": seed, **_figures(predicted, solved), "by_curve": by_curve}


def scores(model: SheetModel, shapes: Shapes) -> dict[str, Any]:
    return _figures(
        model.predict_shapes(shapes.heights_m), model.recipe.dataset.rcs_dbsm(shapes.field_m)
    )


def sample_errors(model: SheetModel, shapes: Shapes) -> np.ndarray:
    """Each shape's MSE in dB squared."""
    misses = model.predict_shapes(shapes.heights_m) - model.recipe.dataset.rcs_dbsm(shapes.field_m)
    return np.square(misses).mean(axis=(1, 2, 3))


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))


def _figures(predicted: np.ndarray, solved: np.ndarray) -> dict[str, Any]:
    """Of RCS in dBsm, one shape a row. The mean curve is the test set's own, which is the best."""
    predicted, solved = (each.reshape(len(each), -1).astype(float) for each in (predicted, solved))
    errors = np.square(predicted - solved).mean(axis=1)
    mse, baseline = float(errors.mean()), float(solved.var(axis=0).mean())
    return {
        "mse": mse,
        "median_mse": float(np.median(errors)),
        "rmse": mse**0.5,
        "r2": 1 - mse / float(solved.var()),
        "relative_error": mse**0.5 / _rms(solved),
        "largest_error": float(abs(predicted - solved).max()),
        "rmse_of_mean": _rms(predicted.mean(axis=0) - solved.mean(axis=0)),
        "rmse_of_deviation": _rms(predicted.std(axis=0) - solved.std(axis=0)),
        "mean_curve_mse": baseline,
        "skill": 1 - mse / baseline if baseline else None,
    }
