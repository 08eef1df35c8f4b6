"""A user's own simulator or surrogate, as a study file names it. This runs none of it."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from meta_opt.formats.spectrum_settings import Reading
from meta_opt.settings import Count, Label, Number, Options, Text, label_for, within
from meta_opt.user_code import code_beside

MAX_WORKERS = 256

VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_]\w{0,59}$")]
"""Serves as a function's keyword, and as a command's placeholder."""


def _as_word(word: Any) -> Any:
    """YAML reads an unquoted 10 as a number, and {out} as a mapping."""
    if isinstance(word, Mapping) and list(word.values()) == [None]:
        return "{" + str(*word) + "}"
    return json.dumps(word) if isinstance(word, int | float) else word


def _is_list(words: Any) -> Any:
    if isinstance(words, str):
        raise ValueError(
            "must be a list of words, such as [python, run.py], since no shell reads it"
        )
    return words


_Word = Annotated[str, Field(pattern=r"^[^\x00]*$"), BeforeValidator(_as_word, str | float | dict)]


class External(Reading):
    """A command or a function, whose calls are kept apart, limited in time and remembered."""

    command: (
        Annotated[tuple[_Word, ...], Field(min_length=1, max_length=200), BeforeValidator(_is_list)]
        | None
    ) = None
    """A program and its arguments, in which names such as {pattern} and {out} are filled in."""
    function: Text | None = None
    """FILE.py:NAME or package.module:NAME."""
    options: Options = Field(default_factory=dict)
    """Keyword arguments for the function or module."""
    output: Text | None = None
    """The file that the command writes. Without it, {out}, or else what it prints."""
    name: Label | None = None
    """For the report."""
    version: Annotated[str, BeforeValidator(_as_word, str | float)] = ""
    """Change this to set aside the results in the cache, after changing something that it uses."""
    timeout_s: Annotated[Number, within(0.01, 1e6, "seconds"), Field(exclude=True)] = 3600.0
    """For one call."""
    workers: Annotated[Count, Field(le=MAX_WORKERS, exclude=True)] = 1
    """The most calls at once."""

    @property
    def label(self) -> str:
        scripts = [each for each in self.command or () if re.search(r"\.[a-z]{1,3}$", each)]
        program = PurePath([*scripts, *(self.command or ("",))][0]).stem
        return self.name or label_for(self.function or getattr(self, "module", None) or program)

    def beside(self, found: Callable[[str, str], str], key: str) -> Self:
        """With each file that it names where `found` finds it."""
        update: dict[str, Any] = {
            name: code_beside(found, f"{key}.{name}", value)
            for name in ("function", "module", "weights")
            if (value := getattr(self, name, None))
        }
        if self.command:
            update["command"] = tuple(found(f"{key}.command", each) for each in self.command)
        return self.model_copy(update=update)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [key for key in ("command", "function", "module") if key in type(self).model_fields]
        if sum(getattr(self, key) is not None for key in kinds) != 1:
            raise ValueError(f"needs one of {', '.join(kinds)}")
        if self.command and self.options:
            raise self.fault("options", "are for a function; a command takes them as words")
        if self.output and (not self.command or PurePath(self.output).name != self.output):
            raise self.fault("output", "is the name of a file in the folder where a command runs")
        return self


class Verifier(External):
    designs: Count | None = None
    """How many of the best reported designs it simulates. Without it, all."""


class Evaluator(External):
    module: Text | None = None
    """A torch module as the surrogate, or what makes one: FILE.py:NAME."""
    weights: Text | None = None
    """A safetensors file of that module's state."""

    @model_validator(mode="after")
    def _weighs_a_module(self) -> Self:
        if self.weights and not self.module:
            raise self.fault("weights", "are for a module")
        return self
