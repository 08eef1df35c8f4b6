"""Spectra as simulators, analysers and spreadsheets write them: blocks of rows under headers."""

import contextlib
import itertools
import math
import re
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.formats.exports.headers import (
    COMMENT,
    MAX_TRACES,
    Header,
    Line,
    cells_of,
    filled,
    find_header,
    unitless_frequency,
)
from meta_opt.formats.exports.labels import FREQUENCY_UNIT, HERTZ, Label, own_words, ports_in
from meta_opt.formats.numbers import as_complex, as_number

MAX_TRACE_POINTS = 100_001

_TITLE_LINES = 200
_BEGINS_NUMBER = re.compile(r"[\s\",;]*[-+\N{MINUS SIGN}]?[.,]?\d")
_NUMBER = re.compile(r"(?<![^\s;,\"])[-+\N{MINUS SIGN}]?\.?\d[\d.eE+-]*(?![^\s;,\"])")
_TITLE = re.compile(r"(?i)(?!nan|inf|null|none|error)[a-z]{3,}")
_NAMED = 4  # columns that one message names
_NAME_THEM = "in the file or with --columns, as in f_ghz,re,im or f_ghz,db,deg"


class NoTableError(InputError):
    """Text in which no header names a frequency and a form of Γ."""


class Part(NamedTuple):
    """One column of one trace, such as its phase, in the file's order."""

    label: Label
    freq_hz: np.ndarray
    values: np.ndarray
    parameters: Mapping[str, str] = {}
    """The simulator's, swept or not."""
    fault: str = ""
    """Why it must not be used, if there is a reason."""


def table_parts(lines: Sequence[str], columns: str | None, notes: list[str]) -> list[Part]:
    """The columns of every block of a table.

    Args:
        lines: The file's text.
        columns: Names, such as ``f_ghz,db,deg``, in place of the file's headers.
        notes: Gains a sentence for whatever is left out or assumed.

    Raises:
        InputError: It names a line, but no file. `NoTableError` if no column can be used.
    """
    blocks, parts, left_out = _blocks(lines, columns), list[Part](), dict[str, str]()
    for block in blocks:
        parts += block.parts(left_out, notes)
    named = [f"{name[:80]!r}{f' ({why})' * bool(why)}" for name, why in left_out.items()]
    listed = ", ".join(named[:_NAMED]) + f" and {len(named) - _NAMED:,} more" * (
        len(named) > _NAMED
    )
    if not parts:
        is_known = left_out and all(
            each not in ("", "no unit", "empty") for each in left_out.values()
        )
        raise NoTableError(
            f"no column is a magnitude, a phase or a part of a complex number{': ' * bool(named)}"
            f"{listed}; "
            + ("export the S parameter itself" if is_known else f"name the columns, {_NAME_THEM}")
        )
    if named:
        notes.append(f"left out: {listed}")
    return parts


def _blocks(lines: Sequence[str], columns: str | None) -> list[_Block]:
    blocks, text, titles = list[_Block](), deque[Line](maxlen=_TITLE_LINES), 0
    unitless = None
    for number, line in enumerate(lines, start=1):
        if not (line[:1].isdigit() or _is_row(line)):
            text.extend([(number, line)] if line.strip(' \t,;"') else ())
            continue
        if text or not blocks:
            unitless = unitless if blocks else unitless_frequency(list(text), line) or unitless
            _pass_over(list(text), line, columns, blocks)
            text.clear()
        if blocks:
            blocks[-1].numbers.append(number)
            blocks[-1].rows.append(line)
        elif (titles := titles + 1) > _TITLE_LINES:
            break
    _refuse_lost_rows(text, blocks[-1:])
    if blocks:
        return blocks
    if columns and not FREQUENCY_UNIT.search(columns):
        raise InputError(f"the columns {columns[:60]!r} name no frequency's unit, as f_ghz does")
    if unitless and not columns:
        raise NoTableError(
            f"line {unitless[0]}: the header gives {unitless[1][:40]!r} no unit; state the "
            f"frequency's unit and those of the other columns, {_NAME_THEM}"
        )
    raise NoTableError(
        "found no header over rows of numbers; name the columns, with the frequency's unit, "
        + _NAME_THEM
    )


def _pass_over(text: list[Line], row: str, columns: str | None, blocks: list[_Block]) -> None:
    """The `text` before a row begins a block, or is a title, or is only comments."""
    if header := find_header(text, row, columns, not blocks):
        given = next((line for _, line in text if re.match(r'(?i)"?#\s*parameters\s*=', line)), "")
        found = re.findall(r"[{;]\s*([^={};]{1,200})=([^;}]*)", given)
        blocks.append(_Block(header, {key.strip(): value.strip() for key, value in found}))
        _refuse_lost_rows(text, blocks[-2:])
    elif blocks and (stray := next((each for each in text if not _is_remark(each[1])), None)):
        raise InputError(f"line {stray[0]}: expected numbers, found {stray[1][:40]!r}")
    if len(blocks) > 2 * MAX_TRACES:
        raise InputError(f"more than the limit of {MAX_TRACES:,} traces")


def _is_remark(line: str) -> bool:
    """A comment, unless it is CST's header of a block against time or angle."""
    return bool(COMMENT.match(line)) and not re.match(r'#"[^"]*"\t"', line)


def _refuse_lost_rows(text: Iterable[Line], beside: Sequence[_Block]) -> None:
    """A block's first or last row, with a spoilt cell, would pass for a title or a footer."""
    for block, (number, line) in itertools.product(beside, text):
        if number > block.line > 0 and not (COMMENT.match(line) or FREQUENCY_UNIT.search(line)):
            numbers = [as_complex(each) is not None for each in cells_of(line, block.separator)]
            is_as_wide = len(filled(block.names)) <= len(numbers) <= len(block.names)
            if any(numbers) and is_as_wide and not _TITLE.match(line):
                raise InputError(f"line {number}: expected numbers, found {line[:40]!r}")


def _is_row(line: str) -> bool:
    if _BEGINS_NUMBER.match(line):
        return True
    is_text = COMMENT.match(line) or FREQUENCY_UNIT.search(line)
    return not is_text and len(_NUMBER.findall(line)) > 1


class _Block:
    """The rows under one header."""

    def __init__(self, header: Header, parameters: Mapping[str, str]) -> None:
        self.line, self.names, labels, self.separator = header
        self.numbers, self.rows = list[int](), list[str]()
        self._labels, self._parameters = list(labels), parameters
        self._axes = [k for k, label in enumerate(labels) if label.kind in HERTZ]
        self._axis_of = [self._axes[0]] * len(labels)
        for k in range(self._axes[0] + 1, len(labels)):
            self._axis_of[k] = k if labels[k].kind in HERTZ else self._axis_of[k - 1]
        counts = Counter(zip(labels, self._axis_of, strict=True))
        if twice := next(
            (x.kind for (x, _), count in counts.items() if x.kind and count > 1), None
        ):
            raise InputError(f"line {self.line}: more than one '{twice}' column has the same name")

    def _judge_by_values(self, notes: list[str]) -> None:
        """Columns whose label gives no form: complex numbers, or an S parameter in decibels."""
        open_to = [k for k, each in enumerate(self._labels) if not (each.kind or each.instead)]
        open_to = [k for k in open_to if self.names[k] not in ("", "-")]
        some = self.rows[:: max(1, len(self.rows) // 200)] if open_to else []
        sample = [cells_of(row, self.separator) for row in some]
        for k in open_to:
            label, cells = self._labels[k], [row[k] for row in sample if k < len(row)]
            values = [each for each in map(as_complex, cells) if each is not None]
            if any(each.imag for each in values):
                self._labels[k] = label._replace(kind="complex")
            elif values and ports_in(label.name):
                low, high = min(each.real for each in values), max(each.real for each in values)
                is_deep = -120 < low < -math.pi and high < 1  # as no part of Γ, nor radians, is
                if is_deep and not own_words(label.name):
                    self._labels[k] = label._replace(kind="db")
                    notes.append(f"{label.name[:80]!r} has no unit; its values are taken as dB")
                else:
                    self._labels[k] = label._replace(instead="no unit")

    def _table(self) -> np.ndarray:
        """A row for each column. Text in a column that is not wanted becomes a code for it."""
        delimiter = None if self.separator in (" ", "  ") else self.separator
        with contextlib.suppress(ValueError):  # most files hold nothing but plain numbers
            table = np.loadtxt(self.rows, delimiter=delimiter, comments=None, ndmin=2).T
            if len(table) == len(self.names) and abs(table).max() < 1e30:
                return table
        values, marks, codes = array("d"), dict[str, int](), dict[str, int]()
        count, kinds = len(self.names), [label.kind for label in self._labels]
        imaginary, named = array("d"), len(filled(self.names))
        for number, line in zip(self.numbers, self.rows, strict=True):
            cells = cells_of(line, self.separator)
            if len(cells) < named or "".join(cells[count:]).strip():
                advice = "; with decimal commas, part the columns by semicolons"
                raise InputError(
                    f"line {number}: {len(filled(cells))} values under {named} names"
                    + advice * (self.separator == "," and len(cells) > count)
                )
            for cell, kind in zip(cells + [""] * (count - len(cells)), kinds, strict=False):
                value: complex | None
                if kind == "complex":
                    value = as_complex(cell)
                    imaginary.append(value.imag if value else 0)
                else:
                    value = as_number(cell) if kind else codes.setdefault(cell, len(codes))
                if value is None and cell.strip():
                    raise InputError(f"line {number}: expected a number, found {cell[:40]!r}")
                values.append(math.nan if value is None else value.real)
                if kind and ("," in cell or "." in cell):
                    marks.setdefault(",."["." in cell], number)
        if len(marks) > 1:
            raise InputError(
                f"line {max(marks.values())}: the numbers have both points and commas; "
                "save them with no thousands separator"
            )
        real = np.frombuffer(values).reshape(-1, count).T
        if not imaginary:
            return real
        whole, is_complex = real.astype(complex), [kind == "complex" for kind in kinds]
        whole.imag[is_complex] = np.frombuffer(imaginary).reshape(len(self.rows), -1).T
        return whole

    def parts(self, left_out: dict[str, str], notes: list[str]) -> Iterator[Part]:
        """Each wanted column, for each variation. `left_out` gains the others, with any reason."""
        self._judge_by_values(notes)
        wanted = [k for k, each in enumerate(self._labels) if each.kind and each.kind not in HERTZ]
        if not wanted:
            left_out |= self._other_columns()
            return
        table = self._table()
        (groups, swept_by), is_blank = self._groups(table[self._axes[0]], table), np.isnan(table)
        if len(groups) * len(wanted) > 4 * MAX_TRACES:
            raise InputError(f"more than the limit of {MAX_TRACES:,} traces")
        settings = [k for k, each in enumerate(self._labels) if not each.kind]
        left_out |= self._other_columns(
            but={*swept_by, *(k for k in settings if self._is_setting(k, table[k], groups))}
        )
        has_several = len({self._labels[k][1:] for k in wanted}) > 1
        for k in wanted:
            label, axis, fault = self._labels[k], self._axis_of[k], self._reference_fault(k)
            if is_blank[k].all():
                left_out[self.names[k]] = "empty"
                continue
            # Beside others, a trace may lack some frequencies.
            is_lost = is_blank[axis] & ~is_blank[k] if has_several else is_blank[axis] | is_blank[k]
            if is_lost.any():
                raise InputError(f"line {self.numbers[is_lost.argmax()]}: a cell is empty")
            for swept, rows in groups.items():
                if len(rows := rows[~is_blank[k, rows]]):
                    varied = label._replace(variation=f"{label.variation} {swept}".strip())
                    freq_hz = table[axis, rows].real * HERTZ[str(self._labels[axis].kind)]
                    values = table[k, rows] if label.kind == "complex" else table[k, rows].real
                    yield Part(varied, freq_hz, values, self._parameters, fault)

    def _cell(self, row: int, k: int) -> str:
        return "".join(cells_of(self.rows[row], self.separator)[k : k + 1]).strip()

    def _other_columns(self, but: Iterable[int] = ()) -> dict[str, str]:
        """The names of the columns that are not read, and what each is known to hold."""
        others = {k for k, label in enumerate(self._labels) if not label.kind}.difference(but)
        names = {k: self.names[k] or f"column {k + 1}" for k in sorted(others)}
        return {name: self._labels[k].instead for k, name in names.items() if name != "-"}

    def _is_setting(self, k: int, values: np.ndarray, groups: Mapping[str, np.ndarray]) -> bool:
        """Whether a column only counts the rows, or holds one value for each variation."""
        if ports_in(self._labels[k].name):
            return False
        cells = (self._cell(row, k) for row in range(len(self.rows)))
        first = as_number(next(cells))
        if first in (0, 1) and all(as_number(x) == n for n, x in enumerate(cells, int(first) + 1)):
            return True
        return all((values[rows] == values[rows[0]]).all() for rows in groups.values())

    def _reference_fault(self, k: int) -> str:
        """CST may give a Floquet port's reference impedance beside its S parameter."""
        if len(self.names) > 9 or not re.search("(?i)zm(ax|in)", self._labels[k].name):
            return ""
        for column, name in enumerate(self.names):
            if re.match(r"(?i)ref.*imp", name) and as_number(self._cell(0, column)) == 50:
                return (
                    "its Floquet port was renormalised to 50 ohms, so this is not the reflection "
                    "in free space; export it again without renormalising"
                )
        return ""

    def _groups(
        self, frequency: np.ndarray, table: np.ndarray
    ) -> tuple[dict[str, np.ndarray], list[int]]:
        """The rows of each variation, and the fewest other columns that tell them apart."""
        key = np.unique(frequency, return_inverse=True)[1]
        group, used, count = np.zeros(len(key), int), [], len(key)
        if key.max() + 1 < count:
            others = (k for k, label in enumerate(self._labels) if not label.kind)
            coded = {k: np.unique(table[k], return_inverse=True)[1] for k in others}
            for k in sorted(coded, key=lambda k: coded[k].max()):
                if key.max() + 1 == count or (coded[k].max() + 1 == count and np.ptp(frequency)):
                    break  # no frequency repeats, or this column only counts the rows
                finer = np.unique(key * count + coded[k], return_inverse=True)[1]
                if finer.max() > key.max():
                    key, group = finer, np.unique(group * count + coded[k], return_inverse=True)[1]
                    used.append(k)
        if group.max() >= MAX_TRACES:
            raise InputError(f"more than the limit of {MAX_TRACES:,} traces")
        order = np.argsort(group, kind="stable")
        pieces = np.split(order, np.flatnonzero(np.diff(group[order])) + 1)

        def assigned(k: int, row: int) -> str:
            name, _, unit = self.names[k].partition("[")
            value = self._cell(row, k)
            return f"{name.strip()}={value}{unit.rstrip('] ')}"

        return {
            " ".join(assigned(k, rows[0]) for k in sorted(used)): rows
            for rows in sorted(pieces, key=lambda rows: rows[0])
        }, used
