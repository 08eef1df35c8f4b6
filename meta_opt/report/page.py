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


def report_page(package: str, template: str, **values: Any) -> str:
    """Render a template of `package`, which may extend those beside this file.

    Every template needs `settings` and `summary`. The filter `inline` embeds a figure.
    """
    loader = jinja2.ChoiceLoader(
        [jinja2.PackageLoader(each, ".") for each in (package, __package__)]
    )
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["inline"] = _inline
    return environment.get_template(template).render(version=__version__, **values)
