"""The page that says what a model covers and how well it does."""

from typing import Any

import jinja2

from meta_opt.geometry.generators import Family
from meta_opt.networks.model import Surrogate


def _family(family: Family) -> str:
    low, high = family.sigma_pixels
    kinds = {
        "noise": "Per-pixel noise",
        "shapes": "Rectangles",
        "field": f"Fields, σ {low:g} to {high:g} px",
    }
    rule = f", {family.min_feature_mm:g} mm rule" if family.min_feature_mm else ""
    return kinds[family.kind] + rule


def model_card(model: Surrogate, scores: dict[str, Any]) -> str:
    """Markdown, from the result of `evaluate_model`."""
    recipe, families = model.recipe, model.recipe.dataset.patterns.families
    total = sum(family.share for family in families)
    loader = jinja2.PackageLoader("meta_opt.networks", ".")
    environment = jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined)
    return environment.get_template("card.md").render(
        data=recipe.dataset,
        network=recipe.network,
        training=recipe.training,
        parameters=sum(each.numel() for each in model.parameters()),
        pixels=2 * model.pixels,
        scores=scores,
        families=[
            (_family(family), family.share / total, mse)
            for family, mse in zip(families, scores["mse_by_family"], strict=True)
        ],
    )
