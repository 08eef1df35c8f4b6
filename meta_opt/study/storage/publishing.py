"""What a study shows in Optuna: its trials, notes and pictures. All follow from our tables."""

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from optuna.distributions import BaseDistribution

from meta_opt.problems.base import Objective

UNFINISHED = "The study is unfinished, so its results may change. `meta-opt study run` resumes it."
_FILES_BY_NUMBER = ("design.png", "spectrum.csv", "rcs.csv")  # in the ids of formats 1 to 5


class Trial(NamedTuple):
    values: Sequence[float] | None
    """None for a failed trial, or for a pruned one that has no objective."""
    params: Mapping[str, Any]
    attributes: Mapping[str, Any]
    artifacts: Sequence[str] = ()
    """Paths that `Outcome.artifact` draws on request. Pictures also show in the trial's note."""
    curve: Sequence[tuple[int, float]] = ()
    """Its intermediate values, each after its step."""
    is_pruned: bool = False
    key: str = ""
    """What identifies it when it is published again, so that a user's note stays with it."""
    note: str = ""
    """Markdown."""
    constraints: Mapping[str, float] = MappingProxyType({})
    """Each one's excess by its name. The trial is infeasible if any is above 0."""

    @property
    def state(self) -> str:
        return "PRUNED" if self.is_pruned else "FAIL" if self.values is None else "COMPLETE"


class Published(NamedTuple):
    """An Optuna study, or some of its trials."""

    kind: str
    """The Optuna study is ``NAME-kind``."""
    distributions: Mapping[str, BaseDistribution]
    trials: Sequence[Trial]
    objectives: Sequence[Objective] = ()
    """With none, the Optuna study keeps those that it has."""
    note: str = ""
    """Markdown. It goes above what a user wrote there."""
    artifacts: Sequence[str] = ()
    attributes: Mapping[str, Any] = MappingProxyType({})
    constraints: Sequence[str] = ()
    """Their names, which the Optuna study lists as an attribute, since the dashboard shows none."""

    def with_status(self, is_finished: bool) -> Published:
        """The same, saying in its `status` attribute and its note whether the study has ended."""
        status = "finished" if is_finished else "unfinished"
        note = self.note if is_finished else f"**{UNFINISHED}**\n\n{self.note}"
        return self._replace(attributes={"status": status, **self.attributes}, note=note)


def plain(text: str) -> str:
    """`text` as Markdown that shows it as it is."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))


def artifact_id(study_name: str, path: str) -> str:
    """The dashboard takes only hexadecimal ids. Ours say what to draw, so no file is kept."""
    return f"{study_name.encode().hex()}-{path.encode().hex()}"


def parse_artifact_id(text: str) -> tuple[str, str]:
    """The study's name and the path. Raises `ValueError` or `IndexError` if the id is not ours."""
    name, *rest = text.split("-")
    if len(rest) == 2:
        return bytes.fromhex(name).decode(), f"{int(rest[0])}/{_FILES_BY_NUMBER[int(rest[1])]}"
    (path,) = rest
    return bytes.fromhex(name).decode(), bytes.fromhex(path).decode()
