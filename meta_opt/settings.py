"""Validated settings, and the one reader of YAML files (stacks, recipes and studies)."""

import copy
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError, core_schema
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.scalarbool import ScalarBoolean

from meta_opt.errors import InputError, did_you_mean
from meta_opt.files import read_text

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)

MAX_YAML_BYTES, MAX_YAML_DEPTH = 100_000, 20
_CHANGED_WHOLE = ("backing",)  # its keys say which kind it is, so new ones do not join the old
_SLIPS = {
    "GHz": {"MHz": 1e-3, "Hz": 1e-9},
    "MHz": {"Hz": 1e-6},
    "mm": {"metres": 1e3, "microns": 1e-3},
}


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool | ScalarBoolean):
        raise ValueError("must be a number, not true or false")
    return value


Number = Annotated[float, BeforeValidator(_not_boolean)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Count = Annotated[Whole, Field(ge=1)]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class _OneOrMore:
    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return core_schema.no_info_before_validator_function(
            lambda value: value if isinstance(value, list | tuple) else [value], handler(source)
        )

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        listed = handler(schema)
        return {"anyOf": [listed, listed["items"]]}


class _Or:
    """Tells editors of a shorthand that a validator spells out."""

    def __init__(self, *kinds: str) -> None:
        self._kinds = kinds

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return {"anyOf": [handler(schema), {"type": list(self._kinds)}]}


OneOrMore, OrText, OrNumber, OrList = (
    _OneOrMore(),
    _Or("string"),
    _Or("number"),
    _Or("string", "array"),
)
Text = Annotated[str, Field(min_length=1, max_length=4000)]
Seed = Annotated[Whole, Field(ge=0, lt=2**32)]


def _is_label(name: str) -> str:
    if not (name.strip() and len(name) <= 60 and name.isprintable()):
        raise ValueError("must be one line of 1 to 60 characters")
    return name


Label = Annotated[str, AfterValidator(_is_label)]
"""A name for tables and legends."""


def label_for(name: str) -> str:
    """The last part of a dotted name."""
    return re.split("[.:]", name)[-1].strip()[:60] or "unnamed"


def plain(value: Any) -> Any:
    """`value` in the types of JSON."""
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, bool | ScalarBoolean):
        return bool(value)
    kind = next((kind for kind in (int, float) if isinstance(value, kind)), str)
    return None if value is None else kind(value)


def lowered(entry: Any) -> dict[str, Any]:
    """For a look at a key before it is validated: of a mapping, or of settings already made."""
    data = entry if isinstance(entry, Mapping) else getattr(entry, "__dict__", {})
    return {str(key).lower(): value for key, value in data.items()}


def dotted(changes: Any) -> Any:
    """Nested keys as dotted ones, so that a change to one leaves its siblings alone."""
    if not isinstance(changes, dict):
        return changes
    flat: dict[str, Any] = {}
    for key, value in changes.items():
        is_whole = str(key).lower().rpartition(".")[2] in _CHANGED_WHOLE
        inner = dotted(value) if isinstance(value, dict) and not is_whole else {"": value}
        flat |= {f"{key}.{rest}".rstrip(".").lower(): each for rest, each in inner.items()}
    return flat


Changes = Annotated[dict[str, Any], BeforeValidator(lambda value: dotted(plain(value)))]
"""New values for some keys of another file. Keys may be nested or dotted."""
Options = Annotated[dict[str, Any], BeforeValidator(plain)]
"""Keyword arguments, which whatever takes them checks."""


class _MadeAsFromAFile(ModelMetaclass):
    """Makes ``Stack(**keys)`` the same as ``Stack.of(keys)``, with its errors and its class."""

    def __call__(cls, /, **keys: Any) -> Any:
        return cls.of(keys)  # type: ignore[attr-defined]


class Settings(BaseModel, metaclass=_MadeAsFromAFile):
    """Frozen, hashable settings that reject unknown keys. Keys are read in any letter case."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        known: dict[str, Any] = {}
        for key, value in data.items():
            name = str(key).lower()
            if name in known:
                raise cls.fault(str(key), "the key is given twice")
            if name not in cls.model_fields:
                hint = did_you_mean(name, cls.model_fields)
                for outer, field in cls.model_fields.items():
                    if name in getattr(type(field.default), "model_fields", ()):
                        hint = f"it belongs under {outer}"
                if name.isdecimal():
                    hint = "write decimals with a point, not a comma"
                raise cls.fault(str(key), f"unknown key; {hint}")
            known[name] = value
        return known

    @staticmethod
    def fault(key: str, message: str) -> PydanticCustomError:
        """What a check across keys raises, so that the error names the dotted `key`'s line."""
        return PydanticCustomError("key", "{key}: {message}", {"key": key, "message": message})

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Self:
        """Settings from the keys and values that a file would hold.

        Args:
            data: The keys and their values.

        Returns:
            The settings.

        Raises:
            InputError: Naming the first key that is unknown, missing or has a wrong value.
        """
        with explained(data):
            return cls._validated(data)

    @classmethod
    def _validated(cls, data: Mapping[str, Any]) -> Self:
        """A class with several kinds chooses among them here."""
        return cls.model_validate(data)

    @classmethod
    def load(cls, path: Path | str, overrides: Sequence[str] = ()) -> Self:
        """Read settings from a YAML file.

        Args:
            path: The file.
            overrides: Changes as ``--set`` takes them, such as ``search.population=64``.

        Returns:
            The settings.

        Raises:
            InputError: Naming the line and the key that cannot be used.
            OSError: If the file cannot be read.
        """
        document = _parse(read_text(Path(path), MAX_YAML_BYTES), str(path))
        if not isinstance(document, CommentedMap):
            raise InputError(
                f"{path}: expected 'key: value' lines for {', '.join(cls.model_fields)}"
            )
        return cls.overridden(overrides, document, path)

    @classmethod
    def overridden(
        cls, overrides: Sequence[str], document: dict[str, Any] | None = None, path: Path | str = ""
    ) -> Self:
        """A file's keys, or else the defaults, with overrides."""
        document = CommentedMap() if document is None else document
        overridden = [_override(document, text) for text in overrides]
        with explained(document, path, overridden):
            return cls.of(document)

    def replace(self, /, **changes: Any) -> Self:
        """A copy with some keys changed, as in ``study.replace(seed=2, polish={"rounds": 1})``.

        Args:
            changes: New values. A dict changes only the keys that it names, at any depth. A list,
                or a stack's backing, is replaced whole. None puts a key back to its default.

        Returns:
            The new settings, which are checked as a file's are.

        Raises:
            InputError: Naming the first key that is unknown or has a wrong value.
        """
        return self.of(_changed(self, changes))

    def to_yaml(self, one_line: bool = False) -> str:
        """The text that `load` reads back as these settings."""
        text, yaml = io.StringIO(), YAML(typ="safe", pure=True)
        yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
        yaml.default_flow_style, yaml.width = one_line or None, MAX_YAML_BYTES
        yaml.dump(self.model_dump(mode="json", exclude_none=True), text)
        return text.getvalue().strip() if one_line else text.getvalue()


def _changed(old: Any, change: Any) -> Any:
    """`old` with `change` merged into it, if both have keys. Otherwise `change`."""
    if not (isinstance(change, Mapping) and isinstance(old, Settings | Mapping)):
        return change
    if isinstance(old, Settings):
        held, change = dict(old), lowered(change)
        kept = {key: each for key, each in held.items() if key in old.model_fields_set}
    else:
        held = kept = dict(old)
    merged = kept | {
        key: each if key in _CHANGED_WHOLE else _changed(held.get(key), each)
        for key, each in change.items()
    }
    removed = [key for key, each in change.items() if each is None and key in held]
    return {key: each for key, each in merged.items() if key not in removed}


def validated(kind: Any, data: Mapping[str, Any], source: str = "") -> Any:
    """Keyword arguments as settings of that `kind`, with the errors that a file would get."""
    with explained(data, source):
        return TypeAdapter(kind).validate_python(data)


class _SettingError(InputError):
    details: ErrorDetails
    """pydantic's, from which a caller that knows the file can name the line."""


@contextmanager
def explained(data: Any, path: Path | str = "", overridden: Sequence[str] = ()) -> Iterator[None]:
    """Turn a failure to validate `data` into an `InputError` that names the key."""
    try:
        yield
    except (ValidationError, _SettingError) as error:
        details = error.details if isinstance(error, _SettingError) else error.errors()[0]
        ours = _SettingError(_explain(details, data, path, overridden))
        ours.details = details
        raise ours from None


@dataclass(frozen=True)
class _Within:
    low: float
    high: float
    unit: str

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return core_schema.no_info_after_validator_function(self._check, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return {**handler(schema), "minimum": self.low, "maximum": self.high}

    def _check(self, value: float) -> float:
        if self.low <= value <= self.high:
            return float(value)
        slips = _SLIPS.get(self.unit, {}).items()
        guess = next(
            (name for name, scale in slips if value and self.low <= value * scale <= self.high), ""
        )
        hint = f" (is it in {guess}?)" * bool(guess)
        raise ValueError(f"must be from {self.low:g} to {self.high:g} {self.unit}".rstrip() + hint)


def within(low: float, high: float, unit: str) -> _Within:
    """A validator for a range, whose message names the unit: the usual cause of a miss."""
    return _Within(low, high, unit)


def ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"must be [low, high], got {list(pair)}")
    return pair


def refuse_changes(
    stored: Settings, given: Settings, message: str, may_grow: Collection[str] = ()
) -> None:
    """Raise `message`, with each value that differs, unless it is one that `may_grow` and has."""
    if type(stored) is not type(given):
        raise InputError(f"{message} (it is of another kind)")
    changes = [
        f"{key} was {old}, is now {new}"
        for key, old, new in _differences(
            stored.model_dump(mode="json"), given.model_dump(mode="json")
        )
        if key not in may_grow or None in (old, new) or new < old
    ]
    if changes:
        raise InputError(f"{message} ({'; '.join(changes)})")


def _differences(old: Any, new: Any, key: str = "") -> list[tuple[str, Any, Any]]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            line
            for name in {**old, **new}
            for line in _differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
        ]
    return [] if old == new else [(key, old, new)]


def _parse(text: str, source: str) -> Any:
    yaml = YAML()
    yaml.max_depth = MAX_YAML_DEPTH
    try:
        document = yaml.load(text.replace("\N{NO-BREAK SPACE}", " "))
    except MaxDepthExceededError:
        raise InputError(f"{source}: nested more than {MAX_YAML_DEPTH} levels deep") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{source}, line {mark.line + 1}" if mark else source
        problem = str(getattr(error, "problem", None) or error).splitlines()[0]
        if "'\\t'" in problem:
            problem = "YAML is indented with spaces, not tabs"
        raise InputError(f"{where}: {problem}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{source}: not readable as YAML ({error})") from None
    waiting, size = [(document, 0)], 0
    while waiting:  # as its aliases spell it out
        node, depth = waiting.pop()
        size += 1 + (len(node) if isinstance(node, str | bytes) else 0)
        inner = [*node, *node.values()] if isinstance(node, Mapping) else node
        if isinstance(inner, list | tuple):
            waiting += [(each, depth + 1) for each in inner]
        if depth > MAX_YAML_DEPTH or size + len(waiting) > 2 * MAX_YAML_BYTES:
            raise InputError(f"{source}: its aliases spell out too many values or levels")
    return document


def _child(node: Any, step: Any) -> Any:
    """The key or index under which `node` holds `step`, or None."""
    if isinstance(node, Mapping):
        matches = [key for key in node if str(key).lower() == str(step).lower()]
        return matches[-1] if matches else None
    if isinstance(node, list) and str(step).isdecimal() and int(step) < len(node):
        return int(step)
    return None


def _override(document: dict[str, Any], text: str) -> str:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: expected KEY=VALUE, such as seed=2")
    node: Any = document
    steps = key.strip().lower().split(".")
    for depth, step in enumerate(steps, start=1):
        found = _child(node, step)
        if found is None and not isinstance(node, Mapping):
            raise InputError(f"--set {text}: {'.'.join(steps[: depth - 1])} has no entry {step}")
        if depth == len(steps):
            node[step if found is None else found] = _parse(value, f"--set {text}")
        else:
            # Copied, since an alias may share it with another key.
            place = step if found is None else found
            node[place] = {} if found is None else copy.copy(node[found])
            node = node[place]
    return ".".join(steps)


def _explain(
    error: ErrorDetails, document: Any, path: Path | str, overridden: Sequence[str]
) -> str:
    steps, message = list(error["loc"]), error["msg"]
    if error["type"] == "key":
        steps, message = [*steps, *error["ctx"]["key"].split(".")], error["ctx"]["message"]
    node, line, names = document, None, []
    for step in steps:
        found = _child(node, step)
        if found is None:  # a union's tag, or a key that is missing or left to its default
            names += [] if str(step).startswith("<") else [str(step)]
            continue
        if isinstance(node, CommentedMap | CommentedSeq) and found in (node.lc.data or {}):
            line = node.lc.data[found][0] + 1
        node = node[found]
        names.append(str(found))
    key = ".".join(names)
    message = message.removeprefix("Value error, ").replace("Input should be", "must be")
    message = message.replace("a valid tuple", "a list such as [a, b]")
    if error["type"] == "missing":
        message = "is missing"
    if error["type"] in ("model_type", "model_attributes_type"):
        message = "must be 'key: value' pairs"
    if error["type"] == "float_parsing":
        message = "must be a plain number with a decimal point and no unit (the key names it)"
    if error["type"] != "key" and isinstance(error["input"], str | float | int):
        message += f", got {str(error['input'])[:40]!r}"
    if any(f"{key.lower()}.".startswith(f"{name}.") for name in overridden):
        return f"--set {key}: {message}"
    where = f"{path}, line {line}" if line else str(path)
    return ": ".join(filter(None, (where, key, message)))
