"""The self-contained HTML report of a pair study."""

import base64
from collections.abc import Sequence

import jinja2
import torch
from matplotlib.figure import Figure

from meta_opt import __version__
from meta_opt.problems import chessboard
from meta_opt.problems.pair_settings import PairSettings
from meta_opt.problems.verified import BAND_POINTS
from meta_opt.report.front import Design
from meta_opt.report.plots import front_figure, pair_figure, rendered


def _inline(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(rendered(figure, "svg")).decode()


def _predicted_db(design: Design) -> str:
    worst = chessboard.reduction_db(torch.tensor(design.pair.predicted)).min()
    return "none" if worst.isnan() else f"{worst:.2f}"


def report_page(
    title: str,
    settings: PairSettings,
    designs: Sequence[Design],
    reported: Sequence[Design],
    counts: dict[str, int],
) -> str:
    """`counts` gives the `predicted`, `verified` and `failed` evaluations."""
    loader = jinja2.PackageLoader("meta_opt.report", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template("pair.html").render(
        title=title,
        version=__version__,
        settings=settings,
        counts=counts,
        points=BAND_POINTS,
        reported=reported,
        front=_inline(front_figure(designs, reported, settings)),
        picture=lambda design: _inline(pair_figure(design.pair, settings)),
        predicted_db=_predicted_db,
    )
