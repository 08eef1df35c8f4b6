"""What a column of a spectrum holds, from the label that CST, HFSS or a person gave it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "thz": 1e12}
PHASES = ("deg", "rad", "phase")
FREQUENCY_UNIT = re.compile(r"(?<![a-z\d])(?<!\d )([kmgt]?hz)(?![a-z])", re.IGNORECASE)
"""As the unit of a column, and not of a value such as 9 GHz."""

_KINDS = {
    "re": {"re", "real"},
    "im": {"im", "imag", "imaginary"},
    "db": {"db", "dbsm", "dbm"},
    "deg": {"deg", "degree", "degrees"},
    "rad": {"rad", "radian", "radians"},
    "phase": {"phase", "angle", "arg", "ang", "cang"},
    "power": {"sqm"},
    "mag": {"mag", "magnitude", "abs", "amplitude"},
}
"""The words that name each kind. The first to match decides: "magnitude (dB)" is in dB."""
_FILLERS = {"reflection", "coefficient", "linear", "part", "in", "of", "wrapped", "unwrapped"}
_NO_NAME = _FILLERS.union(*_KINDS.values())
_DIRECTIONS = {"theta", "phi", "incidence", "incident", "azimuth", "elevation"}
_ASSIGNMENT = re.compile(r"([A-Za-z_$][\w$]*) ?= ?('[^']*'|(?:\d,\d|[^\s,;()\[\]])+)")
_HFSS_TRACE = re.compile(r"\w+\(.*\) \[([^\]]*)\]")
_WORD = re.compile(r"dB[12]0|[A-Za-z]+")
_LONGEST = 2000  # characters of a label that are looked at


class Label(NamedTuple):
    kind: str | None
    """A unit of frequency, a key of `_KINDS`, or None for any other column."""
    name: str = ""
    """Of the quantity, such as S11. Empty if the label says no more than its kind."""
    variation: str = ""
    """Such as ``w=2mm h=3mm``."""


def read_labels(texts: Sequence[str]) -> list[Label]:
    """One header's. In an HFSS report, any column that is no function is a swept variable."""
    texts = [text[:_LONGEST] for text in texts]
    is_hfss = any(map(_HFSS_TRACE.match, texts))
    labels: list[Label] = []
    for text in texts:
        label, is_first = _label(text), not any(each.kind in HERTZ for each in labels)
        is_variable = is_hfss and not (_HFSS_TRACE.match(text) or text.lower().startswith("freq"))
        if is_variable or (is_first and text.lower().startswith("angle")):
            label = Label(None)
        elif (
            label.kind in PHASES and not label.name and labels and labels[-1].kind in ("db", "mag")
        ):
            label = labels[-1]._replace(kind=label.kind)
        labels.append(label)
    return labels


def _label(text: str) -> Label:
    variation = " ".join(
        f"{key}={value.strip(chr(39))}" for key, value in _ASSIGNMENT.findall(text)
    )
    text = _ASSIGNMENT.sub("", text).replace("°", " deg ")
    text = re.sub(
        r"(?i)\bm(\^?2|²)(?!\d)", "sqm", re.sub(r"\b(Re|Im|mag|ang|dB)(?=S\d)", r"\1 ", text)
    )
    words = {word.lower().rstrip("0123456789") for word in _WORD.findall(text)}
    if unit := FREQUENCY_UNIT.search(text):
        return Label(unit[1].lower())
    kind = next((kind for kind, names in _KINDS.items() if words & names), None)
    is_direction = words & _DIRECTIONS and kind in PHASES and not words & {"phase", "ang", "cang"}
    if not kind or is_direction or words & {"imp", "impedance"}:
        return Label(None)
    hfss = _HFSS_TRACE.match(text)
    if hfss and hfss[1] in ("deg", "rad"):  # it converts to the unit, whatever the function
        kind = hfss[1]
    if re.match(r"dB10\(S\(", text):
        kind = "db10"
    if kind == "mag" and text.rstrip().endswith("[Magnitude]"):
        kind = "magnitude"  # CST writes this over decibels too
    return Label(kind, _name(text), variation)


def _name(text: str) -> str:
    name = _WORD.sub(lambda word: word[0] * (word[0].lower().rstrip("120") not in _NO_NAME), text)
    for _ in range(2):
        name = re.sub(r"[(\[][\s/,;_-]*[)\]]", "", name)
    name = name.strip(" _/,;:-.|")
    name = name[1:-1] if name[:1] + name[-1:] in ("()", "[]") else name
    return " ".join("".join(filter(str.isprintable, name)).split())


def is_reflection(name: str) -> bool:
    """False if the name shows a transmission, another polarisation or an impedance."""
    bare = re.sub(r"[()\s]", "", name)
    if ports := re.fullmatch(r"S(.+)[,;](.+)", bare) or re.search(r"[Ss]_?(\d)_?(\d)", bare):
        return ports[1] == ports[2]
    return not re.match(r"(?i)[zy](?![a-z])|t$|t_|gamma\(|.*(cross|trans|absor)", name)
