"""What a column of a spectrum holds, from the label that a simulator, analyser or person gave it.

A label is read by its words, whoever wrote it. One word gives the form (dB, degrees, real part),
assignments such as ``w=2mm`` give the variation, and the rest is the quantity's name.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "thz": 1e12}
PHASES = ("deg", "rad", "phase")
SIZES = ("mag", "magnitude", "power", "sqm", "db", "dbsm", "db10")
FREQUENCY_UNIT = re.compile(
    r"(?i)(?:(?<![a-z\d])(?<!\d )|(?<=freq)|(?<=frequency)|(?<=\bf))([kmgt]?hz)(?![a-z])"
)
"""As the unit of a column, and not of a value such as 9 GHz."""
FREQUENCY_WORD = re.compile(r"(?i)fr[eé][qck]|stimulus|^\W*(f(?![a-z\d])|f?[kmgt]?hz)")

_KINDS = {
    "dbsm": {"dbsm", "dbm", "dbsqm"},
    "db": {"db", "decibel", "decibels", "mlog"},
    "deg": {"deg", "degs", "degree", "degrees"},
    "rad": {"rad", "radian", "radians"},
    "re": {"re", "real"},
    "im": {"im", "imag", "imaginary"},
    "phase": {"phase", "uphase", "phas", "pha", "phs", "ph", "arg", "ang", "cang", "angle"},
    "sqm": {"sqm"},
    "mag": {"mag", "magn", "magnitude", "abs", "amplitude", "ampl", "amp", "mlin", "lin", "linear"},
}
"""The words that name each kind. The first to match decides: "magnitude (dB)" is in dB."""
_FILLERS = {"reflection", "coefficient", "part", "in", "of", "wrapped", "unwrapped", "u"}
_NO_NAME = _FILLERS.union(*_KINDS.values())
_VAGUE = {
    "gamma",
    "\N{GREEK SMALL LETTER GAMMA}",
    "level",
    "return",
    "loss",
    "rl",
    "refl",
    "value",
    "data",
    "s",
    "parameter",
}

_S = "\ue000"  # stands for a label's S parameter while its other words are read
_PORT = r"((?:[xyz]m(?:ax|in)|\d+)(?:\(\d+\))?)"
_PARAMETER = re.compile(
    r"(?i)(?<![a-z])(?:St?[(\[]([^,;()\[\]]+)[,;] ?([^,;()\[\]]+)[)\]]"  # S(Port1:1,Port1:2)
    rf"|S{_PORT}[,;] ?{_PORT}"  # S1,1 and SZmax(1),Zmin(1)
    r"|S[_{]*(\d)_?(\d)(?!\d)\}?"  # S11
    r"|(?<!\d)(\d)(\d)[- ]component"
    r"|[RS]_?([xy])([xy])(?![a-z]))"
)
_SPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), words)
    for pattern, words in {
        r"[°º]|^ang:": " deg ",
        r"∠": " phase ",
        r"(?<![a-z])d B(?![a-z])": "dB",
        r"(?<![a-z])(db)? ?m(\^?2|²)(?!\d)": r" \1sqm",
        r"(?<![a-z])(log(arithmic)?[ _.-]*mag(nitude)?|20 ?\*? ?(log|lg)(10)?)(?![a-z])": " dB ",
        r"(?<![a-z])(re|im|real|imag|mag|abs|ang|arg|phase|db)(?=s_?\d)": r"\1 ",
        r"(?<![a-z])(lin|mag|magnitude|phase|ang|angle|loss)(?=mag|db|deg|rad)": r"\1 ",
    }.items()
]
_ASSIGNMENT = re.compile(
    r"((?:(?<=[(,;]) ?[A-Za-z]+ )?[A-Za-z_$][\w$]*) ?= ?('[^']*'|(?:\d,\d|[^\s,;()\[\]])+)"
)
_CALL = re.compile(r"\w\(.*\).* \[([^\]]*)\]")  # a trace of an HFSS report, and its unit
_SQUARED = re.compile(r"(?<=[)|]) ?(\^ ?2|\*\*2|²)(?![\d.])")
_OF_NO_VALUE = r"(?<!\d)(?<!\d[ _-])"  # as a unit of the column, unlike "100 ohm film"
_NO_WAVE_RATIO = {
    "an impedance or admittance": re.compile(
        rf"(?i){_OF_NO_VALUE}(ohm|Ω)|(imped|admitt|resist|react)ance(?! ?\d)|siemens"
        r"|(?<![a-z])imp(?![a-z])"
    ),
    "a standing-wave ratio": re.compile(r"(?i)swr"),
    "a time": re.compile(r"(?i:delay)|[(\[][npm]?s[)\]]"),
    "in per cent or thousandths": re.compile(rf"{_OF_NO_VALUE}%|\bmU\b"),
    "a formula": re.compile(
        rf"[*^²]|^[\s\d.]*-\s*[\w|({_S}]|[)|{_S}]\s*\+|[)|]\s*[-/]\s*\d|{_S}.*{_S}"
        r"|\b(sqrt|conjg?|exp|log\d*|ln|deriv|\w*normalize)\("
    ),
}
_IMMITTANCE = re.compile(
    r"(?i)\W*(\w+[._])?(z(in|ref|port|[tso])?(?![a-z])|y(in|t)?[\d(<]|yin|[zy]zm)(?!.*pol)"
)
_OTHER_QUANTITY = re.compile(
    r"(?i)[zy](?![a-z])(?!.*pol)|t(_|[xy]{2}|\d|$)|gamma\(|(eps|mu|n)(?![a-z])"
    r"|.*(cross|trans|absor(?!ber)|(?<!a)gain|directiv|effic|insertion|isolat|shield|axial|perm)"
)
_WORD = re.compile(r"(?i)dB[12]0|[^\W\d_]+")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # as East Asian keyboards type
_LONGEST = 2000  # characters of a label that are looked at


class Label(NamedTuple):
    kind: str | None
    """A unit of frequency, one of `SIZES` or `PHASES`, re or im. None for any other column."""
    name: str = ""
    """Of the quantity, such as S11. Empty if the label says no more than its kind."""
    variation: str = ""
    """Such as ``w=2mm h=3mm``."""
    instead: str = ""
    """What the column holds, if it is known to be no ratio of waves: "a formula", say."""


def read_labels(texts: Sequence[str]) -> list[Label]:
    """The label of each column of one header, from its own text and its neighbours'."""
    texts = [text[:_LONGEST].translate(_FULL_WIDTH) for text in texts]
    labels = list(map(_label, texts))
    first_call = next((k for k, text in enumerate(texts) if _CALL.search(text)), 0)
    axes = [k for k, label in enumerate(labels) if label.kind in HERTZ]
    named = [k for k in axes if FREQUENCY_WORD.search(texts[k])] or axes
    axes = [k for k in named if k < first_call and re.match(r"(?i)freq \[", texts[k])] or named
    sized = {label.name for label in labels if label.kind in SIZES}
    for k, (text, label) in enumerate(zip(texts, labels, strict=True)):
        before = labels[k - 1] if k else Label(None)
        follows = is_second_half(label, before)
        if label.kind in HERTZ:
            is_variable = k not in axes
        elif k < first_call:  # HFSS puts its swept variables before its traces
            is_variable = not ports_in(label.name)
        else:
            is_variable = label.kind in PHASES and _is_direction(text, label, follows, sized)
        if is_variable:
            labels[k] = Label(None)
        elif follows and not label.name and not label.variation:
            labels[k] = before._replace(kind=label.kind)
    return labels


def is_second_half(label: Label, before: Label) -> bool:
    """Whether a column is a phase after a magnitude, or an imaginary part after a real one."""
    is_polar = label.kind in PHASES and before.kind in SIZES
    return is_polar or (before.kind, label.kind) == ("re", "im")


def _is_direction(text: str, label: Label, follows_size: bool, sized: set[str]) -> bool:
    """An angle is a phase if it says so, or if it is named for a magnitude or follows one."""
    if _words(text) & (_KINDS["phase"] - {"angle"}) or ports_in(label.name):
        return False
    if own_words(label.name):
        return label.name not in sized
    return "angle" in _words(text) and not (label.name or follows_size) and bool(sized)


def _words(text: str) -> set[str]:
    return {word.lower().rstrip("0123456789") for word in _WORD.findall(text)}


def _label(text: str) -> Label:
    assigned = _ASSIGNMENT.findall(text)
    variation = " ".join(f"{key.strip()}={value.strip(chr(39))}" for key, value in assigned)
    kind, name, _, instead = _quantity(_ASSIGNMENT.sub("", text).replace('"', ""))
    return Label(kind, name, variation * (kind not in HERTZ), instead)


@lru_cache(1024)  # a sweep repeats each label for every variation
def _quantity(text: str) -> Label:
    if unit := FREQUENCY_UNIT.search(text):
        return Label(unit[1].lower())
    for spelling, words in _SPELLINGS:
        text = spelling.sub(words, text)
    parameter = _PARAMETER.search(text)
    text, squares = _SQUARED.subn("", _PARAMETER.sub(_S, text))
    kind, name = _kind(text), _name(text).replace(_S, parameter[0] if parameter else "")
    instead = next((what for what, sign in _NO_WAVE_RATIO.items() if sign.search(text)), "")
    if _IMMITTANCE.match(name):
        instead = "an impedance or admittance"
    if squares:
        kind, instead = "power", instead if kind == "mag" else "a formula"
    return Label(None if instead else kind, name, instead=instead)


def _kind(text: str) -> str | None:
    words, call = _words(text), _CALL.search(text)
    kind = next((kind for kind, names in _KINDS.items() if words & names), None)
    if call and call[1] in ("deg", "rad"):  # HFSS converts to the unit, whatever the function
        return call[1]
    if call and kind == "phase" and "arg" in words:
        return "rad"
    if re.match(rf"dB10\({_S}", text):
        return "db10"
    if kind == "mag" and text.rstrip().lower().endswith("[magnitude]"):
        return "magnitude"  # CST writes this over decibels too
    if kind in (None, "mag") and "reflectance" in words:
        return "power"
    if not kind and text.count("|") == 2:
        return "mag"
    return "db" if not kind and {"return", "loss"} <= words else kind


def _name(text: str) -> str:
    name = _WORD.sub(lambda word: word[0] * (word[0].lower().rstrip("120") not in _NO_NAME), text)
    for _ in range(2):
        name = re.sub(r"[(\[][\s/,;_-]*[)\]]", "", name)
        name = re.sub(rf"[(|]\s*{_S}\s*[)|]", _S, name)
    name = name.strip(" _/,;:-.|")
    name = name[1:-1] if re.fullmatch(r"\(.*\)|\[.*\]", name) and ") (" not in name else name
    return " ".join("".join(each for each in name if each.isprintable() or each == _S).split())


def ports_in(name: str) -> tuple[str, ...]:
    """The two ports of the S parameter in a name, such as ("2", "1"). Empty if it has none."""
    found = _PARAMETER.search(name)
    return tuple(port.casefold() for port in found.groups() if port) if found else ()


def own_words(name: str) -> set[str]:
    """What sets a name apart, besides its S parameter: words, and CST's number of a run."""
    rest, count = _PARAMETER.subn(" ", name)
    return _words(rest) - _VAGUE | set(re.findall(r"\(\d+\)" if count else r"\d+", rest))


def may_be_one_quantity(first: str, second: str) -> bool:
    """Whether two names, of a magnitude and a phase, say nothing that contradicts each other."""
    ports, (ours, theirs) = {ports_in(first), ports_in(second)}, map(own_words, (first, second))
    is_alike = is_reflection(first) == is_reflection(second) or not (first and second)
    return is_alike and len(ports - {()}) < 2 and (ours <= theirs or theirs <= ours)


def is_reflection(name: str) -> bool:
    """False if the name shows a transmission, another polarisation or some other quantity."""
    if ports := ports_in(name):
        return ports[0] == ports[1]
    return not _OTHER_QUANTITY.match(name)
