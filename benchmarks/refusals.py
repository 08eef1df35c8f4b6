"""Which drawn cells and shapes the shipped models refuse, and how well they predict the rest.

python benchmarks/refusals.py [cells] [shapes]

The limits were designed on the draws of seed 0, so this takes another seed's.
"""

import sys

import numpy as np
from drawn_cells import drawn_cells
from drawn_shapes import drawn_shapes

from meta_opt.datasets.samples import TEST, draw_chunk, solve_samples
from meta_opt.datasets.shapes import solve_shapes
from meta_opt.geometry.patterns import whole_cell
from meta_opt.networks.model import load_model
from meta_opt.networks.sheets.model import load_sheet_model

CASES = (("default", 100), ("default", 25), ("published", 100))
SEED, OWN_CHUNKS, OWN_SOLVED = 1, 80, 500


def row(*cells) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def figures(errors: np.ndarray) -> list[str]:
    """Of each cell's largest error in Γ over the band."""
    levels = np.quantile(errors, [0.5, 0.95, 1])
    return [*(f"{each:.3f}" for each in levels), str((errors > 0.1).sum())]


def measure(name: str, ohms: float, drawn: np.ndarray) -> None:
    model = load_model(name)
    data = model.recipe.dataset.model_copy(update={"seed": SEED})
    own = np.concatenate([draw_chunk(data, TEST, k)[0] for k in range(OWN_CHUNKS)])
    for label, codes, solved in (("Drawn", drawn, len(drawn)), ("Its own", own, OWN_SOLVED)):
        is_taken = model.is_familiar(whole_cell(codes), data.stack.with_film(ohms))
        some, films = codes[:solved], np.full(solved, ohms)
        predicted = model.predict_codes(some, films, data.sweep.freq_hz)
        errors = abs(predicted - solve_samples(data, some, films).gamma).max(axis=1)
        refused = f"{(~is_taken).sum():,} of {len(codes):,}"
        case = f"`{name}`, {ohms} Ω/sq"
        row(case, label, refused, *figures(errors[is_taken[:solved]]), *figures(errors)[2:])


def cells() -> None:
    seen = {code.tobytes() for code in drawn_cells(100, 0)[0]}
    drawn = np.array([code for code in drawn_cells(100, SEED)[0] if code.tobytes() not in seen])
    row(
        "Model",
        "Cells",
        "Refused",
        "Median",
        "95%",
        "Worst",
        "Over 0.1",
        "Worst of all",
        "Over 0.1",
    )
    row(*["---"] * 9)
    for name, ohms in CASES:
        measure(name, ohms, drawn)


def shapes() -> None:
    row("Model", "Drawn, refused", "Worst RMS error, dB", "Worst of all", "Its own, refused")
    row(*["---"] * 5)
    for name in ("flexible-crosses", "flexible-loops"):
        models = [load_sheet_model(name + ending) for ending in ("", "-published")]
        data = models[0].recipe.dataset
        drawn = drawn_shapes(data.sheet, 4, SEED)[0]
        own = data.sheet.random_shapes(100_000, np.random.default_rng(SEED))
        solved = data.rcs_dbsm(solve_shapes(data, drawn).field_m)
        for model in models:
            errors = np.square(model.predict_shapes(drawn) - solved).mean(axis=(1, 2, 3)) ** 0.5
            refused = [f"{(~model.is_familiar(x)).sum():,} of {len(x):,}" for x in (drawn, own)]
            taken = errors[model.is_familiar(drawn)]
            worst = (f"{each.max():.2f}" if len(each) else "" for each in (taken, errors))
            row(f"`{model.name}`", refused[0], *worst, refused[1])


if __name__ == "__main__":
    tables = {"cells": cells, "shapes": shapes}
    for table in sys.argv[1:] or tables:
        print()
        tables[table]()
