"""Paths in a study file, which mean the files next to it."""

from collections.abc import Callable, Sequence
from typing import Any

from meta_opt.problems.external.settings import External
from meta_opt.user_code import code_beside

Beside = Callable[[str, str], str]


def search_beside(beside: Beside, search: Any) -> dict[str, Any]:
    optimiser = code_beside(beside, "search.optimiser", search.optimiser)
    return {"search": search.model_copy(update={"optimiser": optimiser})}


def _files_beside(beside: Beside, key: str, entries: Sequence[Any]) -> tuple[Any, ...]:
    def located(entry: Any) -> Any:
        if isinstance(entry, str):
            return beside(key, entry)
        files = {name: getattr(entry, name, None) for name in ("file", "phase_file")}
        return entry.model_copy(update={k: beside(key, each) for k, each in files.items() if each})

    return tuple(map(located, entries))


def own_beside(beside: Beside, prefix: str, settings: Any) -> dict[str, Any]:
    """The keys that name a user's spectra, simulators and code."""
    update: dict[str, Any] = {}
    for key in (
        "target",
        "overlays",
        "evaluator",
        "verifier",
        "function",
        "objective",
        "optimiser",
    ):
        if isinstance(value := getattr(settings, key, None), tuple):
            update[key] = _files_beside(beside, prefix + key, value)
        elif isinstance(value, External):
            update[key] = value.beside(beside, prefix + key)
        elif isinstance(value, str):
            update[key] = code_beside(beside, prefix + key, value)
    return update
