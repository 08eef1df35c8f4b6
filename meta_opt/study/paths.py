"""Paths in a study file, which mean the files next to it."""

from collections.abc import Callable
from typing import Any

from meta_opt.problems.external.settings import External
from meta_opt.user_code import code_beside

Beside = Callable[[str, str], str]
"""Takes a dotted key and the path written there, and gives the path to use."""

_FILE_KEYS, _CODE_KEYS = ("file", "phase_file"), ("maximise", "minimise", "quantity")


def search_beside(beside: Beside, search: Any) -> dict[str, Any]:
    """The key `search`, with a user's own optimiser located."""
    optimiser = code_beside(beside, "search.optimiser", search.optimiser)
    return {"search": search.model_copy(update={"optimiser": optimiser})}


def _spectrum_beside(beside: Beside, key: str, entry: Any) -> Any:
    if isinstance(entry, str):
        return beside(key, entry)
    files = {name: getattr(entry, name, None) for name in _FILE_KEYS}
    return entry.model_copy(update={k: beside(key, each) for k, each in files.items() if each})


def _term_beside(beside: Beside, key: str, term: Any) -> Any:
    """An objective or a constraint, with its code and the files among its options located."""
    code = {
        name: code_beside(beside, f"{key}.{name}", written)
        for name in _CODE_KEYS
        if name in type(term).model_fields and (written := getattr(term, name))
    }
    files = {
        name: beside(f"{key}.options.{name}", written)
        for name in _FILE_KEYS
        if isinstance(written := term.options.get(name), str)
    }
    return term.model_copy(update={**code, "options": term.options | files})


def own_beside(beside: Beside, prefix: str, settings: Any) -> dict[str, Any]:
    """New values for the keys of `settings` that name a user's spectra, simulators and code.

    `prefix` is the dotted key of `settings` in the study file, with its last dot.
    """
    update: dict[str, Any] = {}
    for key in ("target", "overlays"):
        if entries := getattr(settings, key, None):
            update[key] = tuple(_spectrum_beside(beside, prefix + key, each) for each in entries)
    for key in ("objectives", "constraints"):
        if isinstance(terms := getattr(settings, key, None), tuple) and terms:
            update[key] = tuple(
                _term_beside(beside, f"{prefix}{key}.{k}", each) for k, each in enumerate(terms)
            )
    for key in ("evaluator", "verifier", "function", "objective", "optimiser"):
        if isinstance(value := getattr(settings, key, None), External):
            update[key] = value.beside(beside, prefix + key)
        elif isinstance(value, str):
            update[key] = code_beside(beside, prefix + key, value)
    return update
