"""Solve kept designs again from their cells and stack: renew their files, and print figures.

python benchmarks/kept_designs.py [--polish] [record] [published_stack] [opposite_phase]

With --polish, pixels are flipped for the finite panel, and the result is kept if it is better.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from meta_opt.files import bundled
from meta_opt.formats.patterns import read_cell
from meta_opt.geometry.patterns import quarter_of
from meta_opt.geometry.stack import Stack
from meta_opt.problems.refinement.estimates import corrected
from meta_opt.problems.refinement.front import best_for
from meta_opt.problems.refinement.jobs import assess, recouple, solve_full_wave
from meta_opt.problems.refinement.stored import pack_designs
from meta_opt.problems.refinement.verifying import verify
from meta_opt.study.design.outcome import DesignOutcome
from meta_opt.study.settings import VERIFIED, Study

STUDIES = {  # each with the goal that it was made for
    "record": ("rcs_record", 0),
    "published_stack": ("published_stack", 0),
    "opposite_phase": ("rcs_pair", 2),
}


def renew(name: str, is_polished: bool) -> None:
    (file, goal), kept = STUDIES[name], bundled("studies") / "designs" / name
    study, stack = Study.find(file), Stack.load(kept / "stack.yaml")
    cells = np.array([read_cell(kept / f"cell{k}.txt", stack) for k in range(2)])
    codes = quarter_of(cells.reshape(2, -1, *cells.shape[-2:]))
    (best,) = (solved,) = solve_full_wave(*verify(study, [(codes, stack)], "", goal), "", goal)
    if is_polished:
        print(name, f"was {solved.figures['full_wave_reduction_db']:.2f} dB", flush=True)
        made = recouple(corrected([solved]), None, "", goal)
        (best,) = best_for(study.goals[goal], [solved, *made], 1)
    (design,) = assess(best, "kept")
    store = SimpleNamespace(batches=lambda kind: [pack_designs([design])] * (kind == VERIFIED))
    with tempfile.TemporaryDirectory() as folder:
        DesignOutcome(study, store).write_design(Path(folder), 0)
        for path in Path(folder).rglob("*.*"):
            target = kept / path.relative_to(folder)
            is_same = best is solved and path.parent.name == "layout"  # but for its dates
            if target.exists() and not is_same:
                shutil.copyfile(path, target)
    print(name, {key: round(value, 3) for key, value in design.figures.items()})
    print("  yield {yield:.0%} at {pass_db:g} dB".format(**design.assessment["tolerance"]))
    angles = design.assessment["angles"]
    for theta, te, tm in zip(angles["theta_deg"], angles["te"], angles["tm"], strict=True):
        print(f"  {theta}°: TE {min(te):.1f} dB, TM {min(tm):.1f} dB")


if __name__ == "__main__":
    for each in [word for word in sys.argv[1:] if word != "--polish"] or STUDIES:
        renew(each, "--polish" in sys.argv)
