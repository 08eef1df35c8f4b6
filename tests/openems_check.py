"""The Python that has openEMS, which is the system's and not ours."""

import shutil
import subprocess

from support import require

SYSTEM_PYTHON = "/usr/bin/python3"


def require_openems():
    probe = [SYSTEM_PYTHON, "-c", "import openEMS"]
    is_present = (
        shutil.which(probe[0]) and not subprocess.run(probe, capture_output=True).returncode
    )
    require(is_present, "Debian's python3-openems")
