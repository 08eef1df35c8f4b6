"""The page that says what a model covers and how well it does."""

from typing import Any

import jinja2

from meta_opt.networks.model import Surrogate


def model_card(model: Surrogate, scores: dict[str, Any]) -> str:
    """Markdown, from the result of `evaluate_model`."""
    recipe = model.recipe
    loader = jinja2.PackageLoader("meta_opt.networks", ".")
    environment = jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined)
    return environment.get_template("card.md").render(
        data=recipe.dataset,
        network=recipe.network,
        training=recipe.training,
        parameters=sum(each.numel() for each in model.parameters()),
        pixels=2 * model.pixels,
        scores=scores,
    )
