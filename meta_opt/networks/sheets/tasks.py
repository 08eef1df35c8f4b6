"""What a sheet's surrogate learns, as a loss for the training loop."""

import torch

from meta_opt.datasets.shapes import Shapes
from meta_opt.networks.loop import TrainingTask, split
from meta_opt.networks.sheets.evaluation import sample_errors
from meta_opt.networks.sheets.model import SheetModel
from meta_opt.networks.sheets.symmetry import with_mirror_images


def dataset_task(model: SheetModel, shapes: Shapes) -> TrainingTask:
    """The RMS error in decibels. No statistic of the held-out shapes reaches the network."""
    data, settings = model.recipe.dataset, model.recipe.training
    taught, held_out = split(shapes, settings.validation_share)
    if settings.mirrors:  # after the split, so that no image of a held-out shape is taught
        taught = with_mirror_images(data, taught)
    heights = torch.tensor(taught.heights_m, dtype=torch.float32, device=model.device)
    solved = torch.tensor(data.rcs_dbsm(taught.field_m), device=model.device)
    with torch.no_grad():
        model.network.calibrate(taught, model.standardised(heights))
    return TrainingTask(
        "Training",
        [model.network],
        len(heights),
        lambda rows, _: (model(heights[rows]) - solved[rows]).square().mean().sqrt(),
        lambda: float(sample_errors(model, held_out).mean()),
    )
