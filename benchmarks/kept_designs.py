"""Solve kept designs again from their cells and stack: renew their files, and print figures.

python benchmarks/kept_designs.py [record] [published_stack]
"""

import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from meta_opt.files import bundled
from meta_opt.files.record import RECORD_FILE
from meta_opt.formats.patterns import read_cell
from meta_opt.geometry.patterns import quarter_of
from meta_opt.geometry.stack import Stack
from meta_opt.problems.refinement.jobs import assess
from meta_opt.problems.refinement.stored import pack_designs
from meta_opt.problems.refinement.verifying import check, verify
from meta_opt.study.design.outcome import DesignOutcome
from meta_opt.study.settings import VERIFIED, Study

STUDIES = {"record": "rcs_record", "published_stack": "published_stack"}


def renew(name: str) -> None:
    study, kept = Study.find(STUDIES[name]), bundled("studies") / "designs" / name
    stack = Stack.load(kept / "stack.yaml")
    cells = np.array([read_cell(kept / f"cell{k}.txt", stack) for k in range(2)])
    codes = quarter_of(cells.reshape(2, -1, *cells.shape[-2:]))
    (solved,) = verify(study, [(codes, stack)], "kept", 0)
    (design,) = assess(*check(solved, "kept", 0), "kept")
    store = SimpleNamespace(batches=lambda kind: [pack_designs([design])] * (kind == VERIFIED))
    with tempfile.TemporaryDirectory() as folder:
        DesignOutcome(study, store).write_design(Path(folder), 0)
        ignore = shutil.ignore_patterns(RECORD_FILE, "layout")  # which would differ only in dates
        shutil.copytree(folder, kept, ignore=ignore, dirs_exist_ok=True)
    print(name, {key: round(value, 3) for key, value in design.figures.items()})
    print("  yield {yield:.0%} at {pass_db:g} dB".format(**design.assessment["tolerance"]))
    angles = design.assessment["angles"]
    for theta, te, tm in zip(angles["theta_deg"], angles["te"], angles["tm"], strict=True):
        print(f"  {theta}°: TE {min(te):.1f} dB, TM {min(tm):.1f} dB")


if __name__ == "__main__":
    for each in sys.argv[1:] or STUDIES:
        renew(each)
