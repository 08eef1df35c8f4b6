"""Self-contained HTML reports, from the templates beside this file."""

import base64
from typing import Any

import jinja2
from matplotlib.figure import Figure

from meta_opt import __version__
from meta_opt.report.plots import rendered


def _inline(figure: Figure | bytes) -> str:
    svg = figure if isinstance(figure, bytes) else rendered(figure, "svg")
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def report_page(template: str, **values: Any) -> str:
    """Every template needs `settings` and `summary`. The filter `inline` embeds a figure."""
    loader = jinja2.PackageLoader("meta_opt.report", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["inline"] = _inline
    return environment.get_template(template).render(version=__version__, **values)
