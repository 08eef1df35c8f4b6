import json
import shutil

import pytest
from support import DATA, in_process

from meta_opt.errors import InputError, InputWarning
from meta_opt.study.folder import as_begun, check_folder
from meta_opt.study.settings import Study

STORED = DATA / "format4" / "stack"


@pytest.mark.parametrize(
    ("name", "design_eps_r"),
    [("RT/duroid 5880", 2.2), ("RO3003", 3.0), ("RO4003C", 3.55), ("RO3006", 6.5)],
)
def test_a_study_takes_a_laminates_design_value(name, design_eps_r):
    assert Study.find("absorber", [f"materials=[{name}]"]).materials[name].eps_r == design_eps_r


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*had no record")
def test_a_stored_study_keeps_the_figures_that_it_began_with(tmp_path):
    out = shutil.copytree(STORED, tmp_path / "out")
    file, names = out / "study.resolved.yaml", "materials=[RT/duroid 5880, RO4003C, Rohacell 31]"
    with pytest.warns(InputWarning, match="began with for RO4003C;"):
        assert in_process("study", "run", file, "--set", names, "--out", out).returncode == 0
    design = out / json.loads((out / "summary.json").read_text())["designs"][0]["path"]
    assert "eps_r: 3.38" in (design / "stack.yaml").read_text()
    own = Study.find(str(file), ["materials.RO4003C.eps_r=3.6"])
    with pytest.raises(InputError, match=r"was 3\.38, is now 3\.6"):
        check_folder(out, as_begun(out, own))
