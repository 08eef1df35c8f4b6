"""What a bent panel's study keeps in its database. Reading it needs no solver."""

import numpy as np

from meta_opt.geometry.panel import Panel
from meta_opt.geometry.stack import Stack
from meta_opt.report.bent_tables import bent_columns
from meta_opt.study.bent.settings import BentStudy, BentUncertaintyStudy
from meta_opt.study.storage.store import SPREAD, Arrays, Store

CYLINDER, FLAT = "cylinder", "flat"
"""Roles of a shape, beside the highest and the lowest."""
FIGURES = ("reduction_db", "plate_reduction_db")


def stored_panel(study: BentStudy, inputs: Arrays) -> Panel:
    stack = Stack.model_validate_json(inputs["stack"].item())
    return Panel.of(inputs["coding"], study.panel.supercell, stack.period_mm)


def curves(study: BentStudy, inputs: Arrays, parts_m2: np.ndarray) -> dict[str, np.ndarray]:
    """`bent_columns` ``(shapes, n_freq)``, of ``(shapes, panel or metal, co or cross, n_freq)``."""
    parts = parts_m2.swapaxes(0, 1).astype(float)
    return bent_columns(stored_panel(study, inputs), study.freq_hz, parts)


def figures(study: BentStudy, inputs: Arrays, parts_m2: np.ndarray) -> list[dict[str, float]]:
    """Each shape's reductions, at their worst frequencies."""
    columns = curves(study, inputs, parts_m2)
    worst = np.transpose([columns[name].min(axis=-1) for name in FIGURES]).tolist()
    return [dict(zip(FIGURES, each, strict=True)) for each in worst]


def random_shapes(study: BentUncertaintyStudy, store: Store, column: str) -> np.ndarray:
    """The ``point`` or the ``parts_m2`` of each random shape that has been solved."""
    return np.concatenate([each[column] for each in store.batches(SPREAD)])[: study.shapes]
