import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from openems_check import require_openems
from support import COMMAND, check_links, in_process, random_cell

from meta_opt.errors import InputError
from meta_opt.geometry.stack import DEFAULT_STACK
from meta_opt.problems.external.settings import External
from meta_opt.problems.external.simulator import Simulator
from meta_opt.study.check import check_study
from meta_opt.study.run import run_study
from meta_opt.study.settings import Study

FREQ_HZ = np.linspace(6e9, 18e9, 5)
SCRIPT = """
import os, subprocess, sys, time
def respond(fill, log):
    with open(log, "a") as file:
        file.write(f"{fill} {time.time()}\\n")
    if fill == 0.25:
        os.abort()
    if fill == 0.5:
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(99)"])
        open(log + ".child", "w").write(str(child.pid))
        time.sleep(99)
    if fill == 0.75:
        sys.exit("<b>no licence</b>")
    return float("nan") if fill == 1 else fill

def simulate(cell, stack, freq_hz, log):
    return respond(cell.mean(), log) * (freq_hz > 0)

if __name__ == "__main__":
    text = open(sys.argv[1]).read()
    size = respond(text.count("1") / (text.count("0") + text.count("1")), sys.argv[2])
    print(f"Solved.\\nFreq (MHz);mag;deg\\n18000;{size};0\\n6000;{size};0")
"""


def filled(count):
    return (np.arange(16) < count).reshape(4, 4), DEFAULT_STACK


@pytest.fixture(params=["command", "function"])
def own(request, tmp_path):
    """The keys of a simulator whose Γ is the cell's share of film, and the file of its calls."""
    (script := tmp_path / "sim.py").write_text(SCRIPT)
    (log := tmp_path / "calls.log").touch()
    if request.param == "command":
        return {"command": [sys.executable, str(script), "{pattern}", str(log)]}, log
    return {"function": f"{script}:simulate", "options": {"log": str(log)}}, log


def has_ended(pid):
    for _ in range(100):
        if not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
            return True
        time.sleep(0.02)
    return False


@pytest.mark.slow
def test_a_crash_or_a_hang_fails_one_design_and_none_is_simulated_twice(own):
    keys, log = own
    settings = External.of({**keys, "timeout_s": 1.5, "workers": 2})
    finer = filled(2)[0].repeat(2, 0).repeat(2, 1), DEFAULT_STACK
    cells = [*map(filled, (8, 2, 4, 12, 16, 3, 2)), finer]
    hung, first, crashed, refused, blank, second, *same = Simulator(settings, "", FREQ_HZ).spectra(
        cells
    )
    assert "limit of 1.5 s" in hung and has_ended(int(Path(f"{log}.child").read_text()))
    assert "crashed" in crashed or f"signal {signal.SIGABRT}" in crashed
    assert "no licence" in refused and "nan" in blank.lower()
    np.testing.assert_allclose(
        [each.gamma for each in (first, second, *same)], np.outer([2, 3, 2, 2], [1 / 16] * 5)
    )
    times = dict(map(float, line.split()) for line in log.read_text().splitlines())
    assert len(log.read_text().splitlines()) == len(times) == 6
    assert times[2 / 16] < times[0.5] + 1.5, "the second worker did not wait for the first"
    list(Simulator(settings, "", FREQ_HZ).spectra([filled(2), filled(3), filled(12)]))
    assert log.read_text().count("\n") == 7, "a later run tries only the failure again"
    with log.with_name("sim.py").open("a") as script:
        script.write("# edited\n")
    list(Simulator(settings, "", FREQ_HZ).spectra([filled(2)]))
    assert log.read_text().count("\n") == 8


@pytest.mark.slow
def test_a_pair_is_searched_on_a_simulator_with_one_call_a_cell(tmp_path, own, unreported):
    keys, log = own
    given = {
        "evaluator": {**keys, "workers": 2, "timeout_s": 5},
        "stack": {
            "period_mm": 7,
            "layers": [{"sheet_ohms": 377.3}, {"thickness_mm": 5, "eps_r": 1}],
        },
        "search": {"population": 4, "generations": 2},
        "polish": {"starts": 2, "rounds": 0},
        "full_wave": {"rounds": 0},
    }
    stages = check_study(Study.of(given))
    assert not log.read_text() and any("16 calls" in each.name for each in stages)
    summary = run_study(Study.of(given), tmp_path / "out")
    calls = log.read_text()
    assert summary["evaluations"]["predicted"] == 8 and 8 < calls.count("\n") <= 16 + 4
    for design in summary["designs"]:
        texts = [(tmp_path / "out" / design["path"] / f"cell{k}.txt").read_text() for k in (0, 1)]
        fill = "".join(texts).count("1") / 2 / 80**2
        assert design["verifier_rcs_reduction_db"] == pytest.approx(-20 * np.log10(fill))
    given["evaluator"]["workers"] = 1
    assert run_study(Study.of(given), tmp_path / "out") == summary and log.read_text() == calls
    given["evaluator"]["version"] = 2
    with pytest.raises(InputError, match="different study"):
        run_study(Study.of(given), tmp_path / "out")


@pytest.mark.slow
def test_a_verifier_joins_a_finished_study_and_its_words_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.yaml").write_text("target: {band_ghz: [8, 16], max_db: -3}\nsearch: {iterations: 2}")
    Path("<i>$x^$.csv").write_text("GHz,dB\n8,-10\n16,-10")
    run = ["study", "run", "a.yaml", "--out", "out", "--set"]
    failing = json.dumps(
        [sys.executable, "-c", "import sys; sys.exit('<b>' + sys.argv[1])", "$(id); x"]
    )
    done = in_process(
        *run, f"verifier={{name: '<u>$x^$', command: {failing}}}", "--set", "overlays=<i>$x^$.csv"
    )
    assert done.returncode == 0 and "exit status 1: <b>$(id); x" in done.stdout
    page = check_links(Path("out"))
    assert (
        "&lt;b&gt;" in page
        and "dB RMS" in page
        and not any(tag in page for tag in ("<b>", "<u>", "<i>"))
    )
    ours = (
        f"[{COMMAND}, cell, solve, {{gds}}, --stack, {{stack}}, --ghz, {{ghz}}, --accuracy, fine]"
    )
    assert in_process(*run, f"verifier={{name: '<u>$x^$', command: {ours}}}").returncode == 0
    assert in_process("study", "report", "out").returncode == 0
    (design,) = json.loads(Path("out/summary.json").read_text())["designs"]
    assert 0 < design["verifier_difference"] < 0.003 and design["verifier_reached"]
    assert Path("out", design["path"], "cell_verifier.csv").exists() and "dB RMS" in check_links(
        Path("out")
    )


@pytest.mark.slow
def test_ctrl_c_ends_a_running_command(tmp_path):
    (tmp_path / "sim.py").write_text(SCRIPT + "\n")
    wait = "import sim; sim.respond(0.5, 'LOG')".replace("LOG", str(tmp_path / "log"))
    problem = {"variables": {"a": [0, 1]}, "evaluator": {"command": [sys.executable, "-c", wait]}}
    study = {
        "problems": [problem],
        "optimisers": ["random"],
        "seeds": 1,
        "budget": {"evaluations": 9},
    }
    (tmp_path / "a.yaml").write_text(json.dumps(study))
    environment, child = {**os.environ, "PYTHONPATH": str(tmp_path)}, tmp_path / "log.child"
    with subprocess.Popen(
        [COMMAND, "study", "run", "a.yaml"], cwd=tmp_path, env=environment, stderr=subprocess.PIPE
    ) as process:
        while not (child.exists() and child.read_text()):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert has_ended(int(child.read_text()))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("verifier={command: python run.py}", "list of words"),
        ("verifier={command: [no-such-program]}", "not a program"),
        ("verifier={command: [sh, missing.sh]}", "missing.sh is no file"),
        ("verifier={command: [sh, '{patern}']}", "did you mean pattern"),
        ("verifier={function: 'bad.py:f'}", "bad.py, line 2: ZeroDivisionError"),
        ("verifier={function: 'good.py:N'}", "no function"),
        ("verifier={function: a, command: [sh]}", "needs one of command, function"),
        ("evaluator={function: 'good.py:Real'}", "gives adam no gradient"),
        ("evaluator={module: 'good.py:Real'}", "complex tensor"),
        ("evaluator={module: 'good.py:Real', weights: good.py}", "no safetensors"),
    ],
)
def test_code_that_cannot_work_is_refused_before_the_study_begins(
    tmp_path, monkeypatch, given, message
):
    monkeypatch.chdir(tmp_path)
    Path("bad.py").write_text("import os\n1 / 0")
    Path("good.py").write_text(
        "import torch\nN = 1\nclass Real(torch.nn.Module):\n  def forward(self, a, b, c): return b"
    )
    done = in_process("study", "run", "inverse_design", "--set", given)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and message in done.stderr
    assert not list(tmp_path.rglob("study.db"))


@pytest.mark.slow
def test_openems_serves_as_a_simulator():
    from meta_opt.solvers.periodic.cell import solve_cells

    require_openems()
    cell, verifier = (
        random_cell(0, 2, 10),
        Study.find("verify_openems", ["verifier.command.2=5"]).verifier,
    )
    (gamma,) = Simulator(verifier, "", FREQ_HZ).solve([(cell, DEFAULT_STACK)], FREQ_HZ)
    assert 0 < abs(gamma - solve_cells(cell, FREQ_HZ)).max() < 0.08  # its error on so coarse a mesh


@pytest.mark.slow
def test_a_command_gives_a_front_whose_names_stay_text(tmp_path):
    names = ["=1+$x^$ <b>", r"50% \input{a}_"]
    command = ["sh", "-c", 'test "${1%.*}" = 0 && echo Solved && echo "$1, -$1"', "", "{w}"]
    problem = {"variables": {"w": [0, 1.3]}, "evaluator": {"command": command}}
    problem["objectives"] = dict(zip(names, ("minimise", "minimise"), strict=True))
    given = {"optimisers": [{"optimiser": "nsga2", "population": 8}], "budget": {"evaluations": 24}}
    summary = run_study(Study.of({"problems": [problem], "seeds": 1, **given}), tmp_path)
    assert 0 < summary["evaluations"]["failed"] < 24 and "<b>" not in check_links(tmp_path)
    header, *rows = (
        (tmp_path / summary["designs"][0]["path"] / "points.csv").read_text().splitlines()
    )
    _, first, second, w = np.loadtxt(rows, delimiter=",").T
    assert ",'=1+" in header and first.tolist() == (-second).tolist() == w.tolist()
    assert not any(r"\input{" in each.read_text() for each in tmp_path.rglob("*.tex"))
