"""Runs in the format that IOHexperimenter's logger writes, and IOHanalyzer reads."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

_VERSION = "0.4.2"  # of the logger whose layout this follows


class LoggedRun(NamedTuple):
    evaluations: np.ndarray
    """From 1, which is how readers tell where a run begins."""
    values: np.ndarray
    x: Sequence[float]
    """The returned point."""


def iohprofiler_files(
    algorithm: str,
    function: tuple[int, str],
    maximise: bool,
    dimension: int,
    runs: Sequence[LoggedRun],
) -> dict[str, str]:
    """One algorithm's runs on one function, given by its number and a name fit for a file."""
    stem = "f{}_{}".format(*function)
    data = f"data_{stem}/IOHprofiler_f{function[0]}_DIM{dimension}.dat"
    lines, listed = list[str](), list[dict[str, Any]]()
    for instance, (evaluations, values, x) in enumerate(runs, start=1):
        rows = zip(evaluations.tolist(), values.tolist(), strict=True)
        lines += ["evaluations raw_y", *(f"{count} {value!r}" for count, value in rows)]
        k = values.argmax() if maximise else values.argmin()
        best = {"evals": int(evaluations[k]), "y": float(values[k]), "x": list(x)}
        listed.append({"instance": instance, "evals": int(evaluations[-1]), "best": best})
    index = {
        "version": _VERSION,
        "suite": "meta-opt",
        "function_id": function[0],
        "function_name": function[1],
        "maximization": maximise,
        "algorithm": {"name": algorithm, "info": ""},
        "attributes": ["evaluations", "raw_y"],
        "scenarios": [{"dimension": dimension, "path": data, "runs": listed}],
    }
    return {f"IOHprofiler_{stem}.json": json.dumps(index) + "\n", data: "\n".join(lines) + "\n"}
