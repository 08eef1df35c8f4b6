"""Which of the lines above a table's rows is its header, and how its cells are separated."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from meta_opt.errors import InputError
from meta_opt.formats.exports.labels import (
    FREQUENCY_UNIT,
    FREQUENCY_WORD,
    HERTZ,
    SIZES,
    Label,
    is_second_half,
    ports_in,
    read_labels,
)
from meta_opt.formats.numbers import as_complex, as_number

MAX_TRACES = 20_000
COMMENT = re.compile(r"\s*\"?(?!#(N/A|DIV/0|[A-Z]+[!?]))([#%!]|---|===)")  # no spreadsheet's error

_SEPARATORS = (";", "\t", ",", "  ", " ")
_NEAREST = 4  # lines that are tried as the header
_SPACED_COMPLEX = re.compile(r" ([-+]) (?=[\d.][\d.eE+-]*[ij])")

Line = tuple[int, str]
"""Its number from 1, and its text."""


class Header(NamedTuple):
    line: int
    """0 if the names were given in place of the file's."""
    names: list[str]
    labels: list[Label]
    separator: str
    """Of the rows."""


def cells_of(line: str, separator: str) -> list[str]:
    if separator.isspace() and separator != "\t":
        return (_SPACED_COMPLEX.sub(r"\1", line) if "i" in line or "j" in line else line).split()
    if '"' not in line:
        return line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]


def filled(cells: list[str]) -> list[str]:
    """The cells without their quotes and spaces, up to the last that holds anything."""
    cells = [cell.strip().strip('"') for cell in cells]
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]


def _names(line: str, separator: str) -> list[str]:
    line = re.sub(r'^\s*("?)[#%!] *', r"\1", line)
    if separator == "  ":
        return filled(re.split(r"\s{2,}|\t", line.strip()))
    if separator == " ":  # a unit in brackets belongs to the name before it
        return filled(re.findall(r'"[^"]*"|\S+(?: +(?:[(\[][^)\]]{0,40}[)\]]|/ \S+))*', line))
    if '"' in line:
        return filled(cells_of(line, separator))
    # A separator inside brackets, as in S(1,1), parts nothing.
    return filled(re.split(rf"{separator}(?![^()]{{0,80}}\))", line))


def _width(line: str, separator: str) -> int:
    """A header's cells, the empty ones too. 0 for commas, which may be decimal ones."""
    return len(cells_of(line, separator)) if separator in (";", "\t") else 0


def _fits(line: Line, row: str, is_first: bool) -> Iterator[tuple[tuple[int, ...], Header, str]]:
    """Each way to read a line as the header of a row: its rank, and what separates its names.

    A file's first header may also stand over too many numbers, so that the error says so.
    """
    rows = {each: cells for each in _SEPARATORS if len(cells := cells_of(row, each)) > 1}
    are_numbers = {
        separator: [as_complex(cell) is not None for cell in filled(cells[: 3 * MAX_TRACES])]
        for separator, cells in rows.items()
    }
    is_plain, widest = not COMMENT.match(line[1]), max(map(len, rows.values()), default=0)
    for place, parting in enumerate(_SEPARATORS):
        names = _names(line[1], parting)
        if len(names) > 2 * MAX_TRACES + 100:
            raise InputError(f"more than the limit of {MAX_TRACES:,} traces")
        labels = read_labels(names) if len(names) > 1 and (is_first or len(names) <= widest) else []
        axes = [k for k, label in enumerate(labels) if label.kind in HERTZ]
        has_quantity = sum(bool(x.kind or x.instead or ports_in(x.name)) for x in labels) > len(
            axes
        )
        for separator, cells in rows.items():
            if axes and len(cells) > axes[0]:
                values = are_numbers[separator]
                if len(names) < len(cells) <= _width(line[1], separator):  # remarks beside a table
                    values = values[: len(names)]
                numbers, is_exact = sum(values), len(values) <= len(names) <= len(cells)
                is_timed = as_number(cells[axes[0]]) is not None
                is_spoilt = has_quantity and numbers == len(names) - 1  # in its frequency alone
                if (is_exact and (is_timed or is_spoilt)) or (is_first and all(values)):
                    rank = (is_exact, has_quantity, is_plain, line[0], numbers)
                    header = Header(line[0], names, labels, separator)
                    yield (*rank, separator == parting, -place), header, parting
                    if is_exact and has_quantity and separator == parting == "\t" and all(values):
                        return  # as in each of a CST sweep's thousands of blocks; none is better


def find_header(
    text: Sequence[Line], row: str, columns: str | None, is_first: bool
) -> Header | None:
    """The header of `row` among the lines of `text` before it, or None.

    A title or a remark can also name a unit and a quantity. So the header is the last line that has
    a name for each cell of the row, and a plain line goes before a comment. `columns` stands in for
    the header, and `is_first` says that the file has had none yet.
    """
    lines = [each for each in [*text, *_with_stated_units(text)] if FREQUENCY_UNIT.search(each[1])]
    if columns:
        lines = [(0, columns)] if lines or is_first else []
    fits = [fit for line in lines[-_NEAREST:] for fit in _fits(line, row, is_first)]
    if not fits:
        return None
    _, header, parting = max(fits, key=lambda fit: fit[0])
    if columns:
        return _with_the_files_names(header, text)
    above = [_names(line, parting) for number, line in text if number < header.line]
    header = _with_names_above(header, above)
    line = dict(lines)[header.line]
    width = min(_width(line, header.separator), _width(row, header.separator))
    spare = max(width - len(header.names), 0) * (parting == header.separator)
    return header._replace(
        names=header.names + [""] * spare, labels=header.labels + [Label(None)] * spare
    )


def _with_stated_units(text: Sequence[Line]) -> list[Line]:
    """A header made of ``DATA Freq,S11``, ``FREQ UNIT Hz`` and ``DATA UNIT dB``, if they stand."""
    stated = {
        found[1].upper(): (number, filled(re.split("[,;\t]", found[2])))
        for number, line in text
        if (found := re.match(r"(?i)\W*(freq unit|data unit|data)\s+(\S.*)", line))
    }
    if len(stated) < 3 or not all(cells for _, cells in stated.values()):
        return []
    (number, (axis, *names)), units = stated["DATA"], stated["DATA UNIT"][1]
    units = units if len(units) == len(names) else units[:1] * len(names)
    names = [
        name if read_labels([name])[0].kind in ("re", "im", "phase", "deg") else f"{name} ({unit})"
        for name, unit in zip(names, units, strict=True)
    ]
    return [(number, "\t".join([f"{axis} ({stated['FREQ UNIT'][1][0]})", *names]))]


def _with_names_above(header: Header, above: Sequence[list[str]]) -> Header:
    """A header of bare units, or of numbered traces, may have its quantities named further up."""
    names, labels = header.names, header.labels
    numbers = [int(each.name) if re.fullmatch("[0-9]{1,4}", each.name) else 0 for each in labels]
    listed = ([cell for cell in cells if ports_in(cell)] for cells in reversed(above))
    if any(numbers) and (parameters := next((x for x in listed if len(x) >= max(numbers)), None)):
        labels = [
            label._replace(name=parameters[number - 1]) if number else label
            for label, number in zip(labels, numbers, strict=True)
        ]
        return header._replace(labels=labels)
    upper = above[-1] if above else []
    axis = next(k for k, label in enumerate(labels) if label.kind in HERTZ)
    over_axis = "".join(upper[axis : axis + 1])
    is_aligned = 1 < len(upper) <= len(names) and (
        re.fullmatch(r"(?i)f|freq\w*\.?", over_axis)
        or (not over_axis and any(map(ports_in, upper)))
    )
    if not is_aligned:
        return header
    joined, last = [], ""
    for k, name in enumerate(names):
        last = "".join(upper[k : k + 1]) or last  # a merged cell stands over several columns
        is_axis = labels[k].kind in HERTZ
        joined.append(name if is_axis else f"{last} {name.strip('-')}".strip())
    return header._replace(names=joined, labels=read_labels(joined))


def _with_the_files_names(header: Header, text: Sequence[Line]) -> Header:
    """Names such as ``f_ghz,db`` give forms. The file still tells S11 from S21, and a phase."""
    for _, line in reversed(text[-_NEAREST:]):
        for parting in _SEPARATORS:
            names = _names(line, parting)
            if len(names) == len(header.names) and any(map(FREQUENCY_WORD.search, names)):
                return header._replace(labels=_merged(header.labels, read_labels(names)))
    return header


def _merged(given: Sequence[Label], own: Sequence[Label]) -> list[Label]:
    labels = list[Label]()
    for label, in_file in zip(given, own, strict=True):
        if label.kind in SIZES and in_file.kind in ("deg", "rad"):
            label = label._replace(kind=in_file.kind)
        if label.kind and label.kind not in HERTZ and not label.name:
            if ports_in(in_file.name) and not in_file.instead:
                label = in_file._replace(kind=label.kind)
            elif labels and is_second_half(label, labels[-1]):
                label = labels[-1]._replace(kind=label.kind)
        labels.append(label)
    return labels


def unitless_frequency(text: Sequence[Line], row: str) -> Line | None:
    """The line and the name of a frequency column that has no unit, in a header of `row`."""
    for number, line in reversed(text[-_NEAREST:]):
        for separator in _SEPARATORS:
            names = _names(line, separator)
            if 1 < len(names) == len(filled(cells_of(row, separator))):
                for name in filter(FREQUENCY_WORD.search, names):
                    return number, name
    return None
