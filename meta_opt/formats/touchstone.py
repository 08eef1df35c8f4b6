"""Touchstone files: ours written, and versions 1 and 2 read."""

import contextlib
import io
import math
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import write_text
from meta_opt.formats.exports.blocks import MAX_TRACE_POINTS, Part
from meta_opt.formats.exports.labels import Label
from meta_opt.formats.exports.port_impedances import change_of_reference
from meta_opt.formats.numbers import as_number
from meta_opt.solvers.periodic.layers import NORMAL, Wave
from meta_opt.solvers.vacuum import ETA0_OHM

MAX_PORTS = 100

_OPTIONS = re.compile(
    r"(?i)\s*\"?#(?:[\s;,\"]*(?:(?:[kmg]?hz|[syzgh]|ri|ma|db)\b|r\b(?:[\s;,]+\d[\d.,e+-]*+)*+))*"
    r"[\s;,\"]*"
)
_NOISE_COLUMNS = 5
_COMMENT = "Specular S parameters of an endless array, exp(+jwt), at the stack's outer faces."


def ports_of(path: Path) -> int:
    if path.suffix.lower() not in (".s1p", ".s2p"):
        raise InputError(f"{path}: a Touchstone file's name must end in .s1p or .s2p")
    return int(path.suffix[2])


def write_touchstone(
    path: Path | str, freq_hz: np.ndarray, s: np.ndarray, wave: Wave = NORMAL
) -> None:
    """Write S parameters, referred to the impedance of the incident wave in free space.

    Args:
        path: Ends in .s1p or .s2p.
        freq_hz: ``(n_freq,)``.
        s: Γ ``(n_freq,)``, or ``(n_freq, 2, 2)`` with port 1 on the lit side.
        wave: Its impedance is η0 / cos θ for TE and η0 cos θ for TM. A comment gives its angles
            and polarisation, unless it is the default.

    Raises:
        InputError: If the name does not fit the data, or the file cannot be written.
    """
    import skrf

    ports = ports_of(Path(path))
    if np.size(s) != len(freq_hz) * ports**2:
        raise InputError(f"{path}: the name is of {ports} ports, and the data is not")
    frequency = skrf.Frequency.from_f(np.asarray(freq_hz) / 1e9, unit="GHz")
    ohms = ETA0_OHM * np.cos(np.radians(wave.theta_deg)) ** (-1 if wave.is_te else 1)
    network = skrf.Network(frequency=frequency, s=np.reshape(s, (-1, ports, ports)), z0=ohms)
    network.comments = _COMMENT
    if wave != NORMAL:
        network.comments += (
            f"\nIncident wave: {'TE' if wave.is_te else 'TM'}, theta {wave.theta_deg:g} deg, "
            f"phi {wave.phi_deg:g} deg. R is its impedance."
        )
    text = network.write_touchstone("cell", return_string=True, skrf_comment=False, form="ri")
    write_text(Path(path), str(text))


def _named_ports(path: Path) -> int | None:
    found = re.fullmatch(r"(?i)\.[syzgh]([0-9]{1,9})p", path.suffix)
    return int(found[1]) if found else None


def _options(line: str) -> list[str] | None:
    """The words of an option line, such as ``# GHz S RI R 50``."""
    line = line.partition("!")[0]
    if len(line) > 2000 or not _OPTIONS.fullmatch(line):
        return None
    return re.findall(r"[a-z]+|\d[\d.e+-]*", re.sub(r"(\d),(\d)", r"\1.\2", line.lower()))


def is_touchstone(path: Path, lines: Sequence[str]) -> bool:
    """By its name, or by an option line that no table has for a header."""
    is_named = _named_ports(path) is not None or path.suffix.lower() == ".ts"
    options = (set(_options(line) or ()) for line in lines[:1000] if "#" in line)
    return is_named or any(
        "s" in words or (words & {"y", "z"} and "r" in words) for words in options
    )


class _Statements(NamedTuple):
    options: list[str]
    """The words of the option line."""
    keywords: dict[str, str]
    """Those of version 2, in lower case, each with the text that follows it."""
    rows: list[tuple[int, list[float]]]
    """Each row of numbers, after its line's number."""

    def option(self, default: str, *others: str) -> str:
        return next((word for word in self.options if word in (default, *others)), default)

    def whole_number(self, keyword: str) -> int | None:
        if keyword not in self.keywords:
            return None
        if not re.fullmatch("[0-9]{1,9}", stated := self.keywords[keyword]):
            raise InputError(f"[{keyword}] must be a whole number, got {stated[:40]!r}")
        return int(stated)

    def reference_ohms(self, ports: int) -> np.ndarray | None:
        """Each port's, if the file states any."""
        stated = self.keywords.get("reference", "").split()
        ohms = [as_number(x) for x in stated or filter(lambda x: x[0].isdigit(), self.options)]
        if ohms and (None in ohms or len(ohms) not in (1, ports)):
            raise InputError(f"expected one reference resistance, or one for each of {ports} ports")
        return np.broadcast_to(np.array(ohms), ports) if ohms else None


def touchstone_parts(path: Path, lines: Sequence[str], notes: list[str]) -> list[Part]:
    """Each S parameter of a file of version 1 or 2, as a reflection or transmission in free space.

    Args:
        path: Its suffix may give the number of ports.
        lines: The file's text.
        notes: Gains a sentence if the data is referred to another impedance than the file's.

    Raises:
        InputError: It names a line, but no file.
    """
    file = _statements(lines)
    ports = file.whole_number("number of ports") or _named_ports(path)
    ports = ports or {3: 1, 9: 2}.get(len(file.rows[0][1]))
    if not ports or ports > MAX_PORTS:
        raise InputError(f"a Touchstone file's name must end in .s1p to .s{MAX_PORTS}p")
    freq_hz, matrices = _matrices(file, ports)
    kind, ohms = file.option("s", *"yzgh"), file.reference_ohms(ports)
    comments = [line.partition("!")[2] for line in lines[: file.rows[0][0] + 4 * ports**2]]
    change = change_of_reference(comments, ohms, ports, is_scattering=kind == "s")
    try:
        with warnings.catch_warnings(action="ignore"):
            s = matrices if kind == "s" else _scattering(matrices, kind, ohms, bool(file.keywords))
            s = s if change is None else change.applied(s)
    except np.linalg.LinAlgError:
        s = matrices * np.nan
    if not (abs(s) < 1e30).all():
        raise InputError("not readable as Touchstone (its values do not fit its option line)")
    if change:
        notes.append(str(change))
    names = (
        (f"S{row + 1}{',' * (ports > 9)}{column + 1}", s[:, row, column])
        for column, row in np.ndindex(ports, ports)
    )
    return [Part(Label("complex", name), freq_hz, values) for name, values in names]


def _matrices(file: _Statements, ports: int) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies, and the matrices ``(n_freq, ports, ports)`` of whatever parameter it has.

    scikit-rf is given them whole and ascending, as S parameters of version 1. It would take a
    falling frequency for the start of noise data, and it misreads triangles and admittances.
    """
    from skrf.io.touchstone import Touchstone

    shape = file.keywords.get("matrix format", "full")
    if shape not in ("full", "lower", "upper") or "mixed-mode order" in file.keywords:
        raise InputError("expected single-ended ports, and a [Matrix Format] Full, Lower or Upper")
    place = np.arange(ports**2).reshape(ports, ports)  # of each entry, among a frequency's pairs
    if shape != "full":
        rows, columns = np.tril_indices(ports) if shape == "lower" else np.triu_indices(ports)
        place[rows, columns] = place[columns, rows] = np.arange(len(rows))
    elif ports == 2 and file.keywords.get("two-port data order") == "12_21":
        place = place.T
    records = _records(file.rows, ports, 3 + 2 * int(place.max()), is_free=bool(file.keywords))
    if len(records) > MAX_TRACE_POINTS:
        raise InputError(f"more than the limit of {MAX_TRACE_POINTS:,} frequencies")
    if (stated := file.whole_number("number of frequencies")) not in (None, len(records)):
        raise InputError(
            f"[Number of Frequencies] is {stated:,}, but the file has {len(records):,}"
        )
    order = np.append(0, 2 * place.reshape(-1, 1) + [1, 2])
    records = records[np.argsort(records[:, 0], kind="stable")][:, order]
    unit, form = file.option("ghz", "mhz", "khz", "hz"), file.option("ma", "ri", "db")
    numbers = "".join(" ".join(map(repr, each)) + "\n" for each in records.tolist())
    text = io.StringIO(f"# {unit} s {form} r 50\n{numbers}")
    text.name = f"file.s{ports}p"
    with warnings.catch_warnings(action="ignore"):
        freq_hz, matrices = Touchstone(text).get_sparameter_arrays()
    return freq_hz, matrices


def _scattering(
    matrices: np.ndarray, kind: str, ohms: np.ndarray | None, is_version_2: bool
) -> np.ndarray:
    """From Y, Z, G or H parameters, which version 1 has already divided by their reference."""
    from skrf import network

    if kind in "gh" and matrices.shape[1] != 2:
        raise InputError(f"{kind.upper()} parameters need two ports")
    reference = (50.0 if ohms is None else ohms) if is_version_2 else 1.0
    each = np.broadcast_to(reference, matrices.shape[:2]).copy()
    return getattr(network, f"{kind}2s")(matrices, each)


def _numbers(line: str) -> list[float] | None:
    """A row's, also as a spreadsheet saves it again. None if it holds anything else."""
    with contextlib.suppress(ValueError):
        if sum(map(abs, plain := list(map(float, line.split())))) < 1e30:
            return plain
    is_parted = re.search(r"[;\t]|[^,\s] +\S", line)
    values = list(map(as_number, re.findall(r'[^\s;"]+' if is_parted else r'[^\s,"]+', line)))
    return None if None in values else [each for each in values if each is not None]


def _statements(lines: Sequence[str]) -> _Statements:
    options, keywords, rows = None, dict[str, str](), list[tuple[int, list[float]]]()
    frequencies, last = 0, ""
    for number, line in enumerate(lines, start=1):
        line = line.partition("!")[0].strip(' \t;,"')
        keyword = re.fullmatch(r"\[([^\]]*)\](.*)", line.lower()) if line[:1] == "[" else None
        name = " ".join(keyword[1].replace(";", " ").split()) if keyword else ""
        if not line or (last == "begin information" and name != "end information"):
            continue
        if (values := _numbers(line)) is not None:
            stated = len(keywords["reference"].split()) if last == "reference" else math.inf
            if stated < (as_number(keywords.get("number of ports", "")) or math.inf):
                keywords["reference"] += "".join(f" {each}" for each in values)
            else:
                rows.append((number, values))
            if (frequencies := frequencies + len(values) % 2) > 2 * MAX_TRACE_POINTS:  # and noise
                raise InputError(f"more than the limit of {MAX_TRACE_POINTS:,} frequencies")
        elif name in ("noise data", "end"):
            break
        elif keyword and (keywords or name == "version"):
            keywords[last := name] = keyword[2].replace(";", " ").strip()
        elif (words := _options(line)) is not None:
            if options is None:
                options, rows = words, []  # any numbers before it were a title's
        elif rows or options is not None or re.match(r"(?i)#.*\b([kmgt]?hz|ri|ma|r \d+)\b", line):
            wanted = "an option line such as '# GHz S RI R 50'" if line[0] == "#" else "numbers"
            raise InputError(f"line {number}: expected {wanted}, found {line[:40]!r}")
    if not rows:
        raise InputError("found no rows of numbers")
    if options is None:
        raise InputError("found no option line; add one such as '# GHz S RI R 50'")
    return _Statements(options, keywords, rows)


def _records(
    rows: list[tuple[int, list[float]]], ports: int, width: int, is_free: bool
) -> np.ndarray:
    """One frequency's numbers may wrap over several lines, but never share one with the next's.

    Unless the wrapping `is_free`, as in version 2, no line of several ports ends within a pair.
    """
    if ports == 2 and len(rows[0][1]) == width and not is_free:
        last = max(k for k, (_, row) in enumerate(rows) if len(row) != _NOISE_COLUMNS)
        if last + 1 < len(rows) and rows[last + 1][1][0] <= rows[last][1][0]:
            rows = rows[: last + 1]
    count, is_wrapped = 0, is_free or len(rows[0][1]) < width
    for number, row in rows:
        # Only a line that starts with a frequency has an odd count.
        is_split = len(row) % 2 != (count == 0) and ports > 1 and not is_free
        count += len(row)
        if count > width or (count < width and not is_wrapped) or is_split:
            raise InputError(
                f"line {number}: {len(row)} numbers, but {ports} ports have {width} a frequency"
            )
        count %= width
    if count:
        raise InputError(f"line {rows[-1][0]}: the file ends within one frequency's numbers")
    return np.array([value for _, row in rows for value in row]).reshape(-1, width)
