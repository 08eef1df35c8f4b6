"""What all figures share."""

import io
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from meta_opt.files import write_bytes
from meta_opt.geometry.lattice import Lattice

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1c2330", "#999933")
INK, FAINT, _BARE = "#1c2330", "#8a93a3", "#f1f2f4"


def rendered(figure: Figure, kind: str) -> bytes:
    """The figure as an ``svg``, ``pdf`` or ``png`` file."""
    file = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        figure.savefig(file, format=kind, dpi=110 if kind == "png" else 220)
    figure.set_layout_engine("none")  # so that a second format is quicker, and laid out alike
    return file.getvalue()


def save_figure(figure: Figure, path: Path, kind: str) -> None:
    write_bytes(path, rendered(figure, kind))


def tidy(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=as_text(x_label), ylabel=y_label)
    axes.grid(color="#e4e6eb")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def as_text(label: str) -> str:
    """A user's label, which matplotlib would otherwise read as mathematics."""
    return label.replace("$", r"\$")


def draw_cell(axes: Axes, cell: np.ndarray, lattice: Lattice, colour: str, title: str) -> None:
    axes.imshow(
        cell,
        ListedColormap([_BARE, colour]),
        vmin=0,
        vmax=1,
        extent=(0, lattice.x_mm, 0, lattice.y_mm),
        interpolation="none",
    )
    axes.set(xticks=[], yticks=[0, lattice.y_mm], ylabel="mm")
    axes.yaxis.labelpad = -4
    axes.set_title(title, fontsize=10)


def unjoined(degrees: np.ndarray) -> np.ndarray:
    """A phase curve with no line across a wrap."""
    return np.where(abs(np.diff(degrees, prepend=degrees[0])) > 180, np.nan, degrees)


def apart(ghz: np.ndarray, *curves: np.ndarray) -> list[np.ndarray]:
    """Rising frequencies and their curves, with NaN between bands so that no line joins those."""
    steps = np.diff(ghz)
    gaps = np.flatnonzero(steps > 3 * np.quantile(steps, 0.75)) + 1
    return [np.insert(np.asarray(each, float), gaps, np.nan) for each in (ghz, *curves)]
