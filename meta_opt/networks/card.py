"""The page that says what a model covers and how well it does."""

from typing import Any

import jinja2

from meta_opt.networks.base import Model
from meta_opt.networks.kinds import model_kind


def model_card(model: Model, scores: dict[str, Any]) -> str:
    """Markdown, from the result of its evaluation."""
    recipe = model.recipe
    loader = jinja2.PackageLoader("meta_opt.networks", ".")
    environment = jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined)
    return environment.get_template(model_kind(recipe).card).render(
        data=recipe.dataset,
        network=recipe.network,
        training=recipe.training,
        parameters=model.parameter_count,
        scores=scores,
    )
