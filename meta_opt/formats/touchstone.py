"""Touchstone files. Ours are referred to free space, and others are never renormalised."""

import io
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import write_text
from meta_opt.formats.blocks import MAX_TRACE_POINTS, Part
from meta_opt.formats.labels import Label
from meta_opt.formats.numbers import as_number
from meta_opt.solvers.periodic.layers import NORMAL, Wave
from meta_opt.solvers.vacuum import ETA0_OHM

MAX_PORTS = 100

_OPTIONS = re.compile(
    r"(?i)\s*\"?#(?:[\s;,\"]*(?:[kmg]?hz|[syzgh]|ri|ma|db|r(?:[\s;,]+\d[\d.,e+-]*)?)\b)*[\s;,\"]*"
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
    found = re.fullmatch(r"(?i)\.s([0-9]{1,9})p", path.suffix)
    return int(found[1]) if found else None


def _options(line: str) -> list[str] | None:
    """The words of an option line, such as ``# GHz S RI R 50``."""
    line = line.partition("!")[0]
    if len(line) > 200 or not _OPTIONS.fullmatch(line):
        return None
    return re.findall(r"[a-z]+|\d[\d.e+-]*", re.sub(r"(\d),(\d)", r"\1.\2", line.lower()))


def is_touchstone(path: Path, lines: Sequence[str]) -> bool:
    """By its name, or by an option line that no table has for a header."""
    is_named = _named_ports(path) is not None or path.suffix.lower() == ".ts"
    return is_named or any("s" in (_options(line) or ()) for line in lines[:1000] if "#" in line)


def touchstone_parts(path: Path, lines: Sequence[str]) -> list[Part]:
    """Each S parameter. scikit-rf is given the rows clean and ascending.

    In a two-port file, it would take a falling frequency for the start of noise data.
    """
    from skrf.io.touchstone import Touchstone

    options, keywords, rows = _statements(lines)
    stated = re.search(r"(?i)\[number of ports\] (\d{1,9})", "\n".join(keywords))
    ports = int(stated[1]) if stated else _named_ports(path) or {3: 1, 9: 2}.get(len(rows[0][1]))
    if not ports or ports > MAX_PORTS:
        raise InputError(f"a Touchstone file's name must end in .s1p to .s{MAX_PORTS}p")
    is_triangle = re.search(r"(?i)\[matrix format\] (lower|upper)", "\n".join(keywords))
    records = _records(rows, ports, 1 + (ports * (ports + 1) if is_triangle else 2 * ports**2))
    if len(records) > MAX_TRACE_POINTS:
        raise InputError(f"more than the limit of {MAX_TRACE_POINTS:,} frequencies")
    records = records[np.argsort(records[:, 0], kind="stable")]
    file = io.StringIO(
        "\n".join(
            [
                *keywords[:1],
                options,
                *keywords[1:],
                *(" ".join(map(repr, each)) for each in records.tolist()),
                "",
            ]
        )
    )
    file.name = f"file.s{ports}p"
    try:
        with warnings.catch_warnings(action="ignore"):
            freq_hz, s = Touchstone(file).get_sparameter_arrays()
    except (ValueError, IndexError, KeyError, TypeError, NotImplementedError) as error:
        raise InputError(f"not readable as Touchstone ({str(error)[:80]})") from None
    if len(freq_hz) != len(records) or not (abs(s) < 1e30).all():
        raise InputError("not readable as Touchstone (its values do not fit its option line)")
    return [
        Part(
            Label(kind, f"S{row + 1}{',' * (ports > 9)}{column + 1}"),
            freq_hz,
            values[:, row, column],
        )
        for column, row in np.ndindex(ports, ports)
        for kind, values in (("re", s.real), ("im", s.imag))
    ]


def _statements(lines: Sequence[str]) -> tuple[str, list[str], list[tuple[int, list[float]]]]:
    """The option line, the keywords of version 2, and each row of numbers with its line."""
    options, keywords, rows = None, list[str](), list[tuple[int, list[float]]]()
    frequencies = 0
    for number, line in enumerate(lines, start=1):
        line = line.partition("!")[0].strip(' \t;,"')
        if not line:
            continue
        is_parted = re.search(r"[;\t]|[^,\s] +\S", line)
        values = [
            as_number(each) for each in re.findall(r'[^\s;"]+' if is_parted else r'[^\s,"]+', line)
        ]
        if None not in values:
            if keywords and keywords[-1].lower().startswith("[reference]"):
                keywords[-1] += "".join(f" {each}" for each in values)
            else:
                rows.append((number, values))  # type: ignore[arg-type]
            if (frequencies := frequencies + len(values) % 2) > 2 * MAX_TRACE_POINTS:  # and noise
                raise InputError(f"more than the limit of {MAX_TRACE_POINTS:,} frequencies")
        elif re.match(r"(?i)\[(noise data|end)\]", line):
            break
        elif line.startswith("[") and (keywords or line.lower().startswith("[version]")):
            keywords.append(" ".join(line.replace(";", " ").split()))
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

    def stated(default: str, *others: str) -> str:
        return next((word for word in options if word in (default, *others)), default)

    ohms = next((word for word in options if word[0].isdigit()), "50")
    forms = (stated("ghz", "mhz", "khz", "hz"), stated("s", *"yzgh"), stated("ma", "ri", "db"))
    return f"# {' '.join(forms)} r {ohms}", keywords, rows


def _records(rows: list[tuple[int, list[float]]], ports: int, width: int) -> np.ndarray:
    """One frequency's numbers may wrap over several lines, but never share one with the next's."""
    if ports == 2 and len(rows[0][1]) == width:
        last = max(k for k, (_, row) in enumerate(rows) if len(row) != _NOISE_COLUMNS)
        if last + 1 < len(rows) and rows[last + 1][1][0] <= rows[last][1][0]:
            rows = rows[: last + 1]
    count, is_wrapped = 0, ports > 2 or (ports == 2 and len(rows[0][1]) < width)
    for number, row in rows:
        begins = len(row) % 2  # only a line that starts with a frequency has an odd count
        count += len(row)
        if count > width or (count < width and not is_wrapped) or begins != (count == len(row)):
            raise InputError(
                f"line {number}: {len(row)} numbers, but {ports} ports have {width} a frequency"
            )
        count %= width
    if count:
        raise InputError(f"line {rows[-1][0]}: the file ends within one frequency's numbers")
    return np.array([value for _, row in rows for value in row]).reshape(-1, width)
