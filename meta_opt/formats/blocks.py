"""Spectra as CST, HFSS and spreadsheets write them: blocks of rows under headers."""

import contextlib
import csv
import itertools
import math
import re
import warnings
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError, InputWarning
from meta_opt.formats.labels import FREQUENCY_UNIT, HERTZ, Label, read_labels
from meta_opt.formats.numbers import as_number

MAX_TRACES, MAX_TRACE_POINTS = 20_000, 100_001

_TITLE_LINES, _TITLE_ROWS = 200, 20
_COMMENT = re.compile(r"\s*\"?(?!#(N/A|DIV/0|[A-Z]+[!?]))([#%!]|---|===)")  # no spreadsheet's error
_BEGINS_NUMBER = re.compile(r"[\s\",;]*[-+\N{MINUS SIGN}]?[.,]?\d")
_NUMBER = re.compile(r"(?<![^\s;,\"])[-+\N{MINUS SIGN}]?\.?\d[\d.eE+-]*(?![^\s;,\"])")
_TITLE = re.compile(r"(?i)(?!nan|inf|null|none|error)[a-z]{3,}")
_SEPARATORS = (";", "\t", ",", "  ", " ")
NO_HEADER = (
    "found no header over rows of numbers; name the columns, with the frequency's unit, in the "
    "file or with --columns, as in f_ghz,re,im or f_ghz,db,deg"
)

Line = tuple[int, str]


class Part(NamedTuple):
    """One quantity of one trace, in the file's order."""

    label: Label
    freq_hz: np.ndarray
    values: np.ndarray


def table_parts(lines: Sequence[str], columns: str | None = None) -> list[Part]:
    """`columns` names them, in place of the file's headers. Errors name a line, but no file."""
    blocks, text, titles = list[_Block](), deque[Line](maxlen=_TITLE_LINES), 0
    for number, line in enumerate(lines, start=1):
        if not (line[:1].isdigit() or _is_row(line)):
            text.extend([(number, line)] if line.strip(' \t,;"') else ())
            continue
        if text or not blocks:
            _pass_over(text, line, columns, blocks)
        if blocks:
            blocks[-1].numbers.append(number)
            blocks[-1].rows.append(line)
        elif (titles := titles + 1) > _TITLE_ROWS:
            break
    _refuse_lost_rows(text, blocks[-1:])
    known = [block for block in blocks if block.has_quantities]
    if not known:
        raise InputError(NO_HEADER)
    for block in blocks:
        if not block.has_quantities:
            message = f"the block at line {block.line} names no magnitude or phase, and is left out"
            warnings.warn(message, InputWarning, stacklevel=1)
    first = known[0].parameters
    varied = {
        key for each in known for key, value in each.parameters.items() if first.get(key) != value
    }
    return [part for block in known for part in block.parts(varied)]


def _pass_over(text: deque[Line], row: str, columns: str | None, blocks: list["_Block"]) -> None:
    """The `text` before a row begins a block, or is a title, or is only comments."""
    if block := _begun(text, row, columns, not blocks):
        blocks.append(block)
        _refuse_lost_rows(text, blocks[-2:])
    elif blocks and (stray := next((each for each in text if not _COMMENT.match(each[1])), None)):
        raise InputError(f"line {stray[0]}: expected numbers, found {stray[1][:40]!r}")
    if len(blocks) > 2 * MAX_TRACES:
        raise InputError(f"more than the limit of {MAX_TRACES:,} traces")
    text.clear()


def _refuse_lost_rows(text: Iterable[Line], beside: Sequence["_Block"]) -> None:
    """A block's first or last row, with a spoilt cell, would pass for a title or a footer."""
    for block, (number, line) in itertools.product(beside, text):
        if number > block.line > 0 and not (_COMMENT.match(line) or FREQUENCY_UNIT.search(line)):
            numbers = [as_number(each) is not None for each in _cells(line, block.separator)]
            if any(numbers) and len(numbers) == len(block.names) and not _TITLE.match(line):
                raise InputError(f"line {number}: expected numbers, found {line[:40]!r}")


def _is_row(line: str) -> bool:
    if _BEGINS_NUMBER.match(line):
        return True
    is_text = _COMMENT.match(line) or FREQUENCY_UNIT.search(line)
    return not is_text and len(_NUMBER.findall(line)) > 1


def _cells(line: str, separator: str) -> list[str]:
    if separator.isspace() and separator != "\t":
        return line.split()
    if '"' not in line:
        return line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]


def _names(line: str, separator: str) -> list[str]:
    line = re.sub(r'^\s*("?)[#%!]\s*', r"\1", line)
    if separator == "  ":
        return re.split(r"\s{2,}|\t", line.strip())
    if separator == " ":  # a unit in brackets belongs to the name before it
        return re.findall(r'"[^"]*"|\S+(?: +(?:[(\[][^)\]]{0,40}[)\]]|/ \S+))*', line)
    if '"' in line:
        return _cells(line, separator)
    # A separator inside brackets, as in S(1,1), parts nothing.
    return re.split(rf"{separator}(?![^()]{{0,80}}\))", line)


def _filled(cells: list[str]) -> list[str]:
    cells = [cell.strip().strip('"') for cell in cells]
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]


class _Fit(NamedTuple):
    """One way to read a line as the header of a row. The greatest is the best."""

    has_a_name_a_cell: bool
    has_quantity: bool
    is_no_comment: bool
    line: int
    numbers: int
    is_parted_alike: bool
    earliness: int
    names: list[str]
    labels: list[Label]
    separator: str


def _fits(header: Line, row: str, is_first: bool) -> Iterator[_Fit]:
    """A file's first header may also stand over too many numbers, so that the error says so."""
    rows, is_plain = (
        {each: _cells(row, each) for each in _SEPARATORS},
        not _COMMENT.match(header[1]),
    )
    for place, parting in enumerate(_SEPARATORS):
        names = _filled(_names(header[1], parting))
        is_possible = is_first or any(len(names) <= len(cells) for cells in rows.values())
        if len(names) > 2 * MAX_TRACES + 100:
            raise InputError(f"more than the limit of {MAX_TRACES:,} traces")
        labels = read_labels(names) if len(names) > 1 and is_possible else []
        axes = [k for k, label in enumerate(labels) if label.kind in HERTZ]
        has_quantity = sum(bool(label.kind) for label in labels) > len(axes)
        for separator, cells in rows.items() if axes else ():
            if len(cells) > max(1, axes[0]):
                filled = _filled(cells[: 3 * MAX_TRACES])
                numbers = sum(as_number(cell) is not None for cell in filled)
                is_exact = len(filled) <= len(names) <= len(cells)
                is_timed = as_number(cells[axes[0]]) is not None
                is_spoilt = has_quantity and numbers == len(names) - 1  # in its frequency alone
                if (is_exact and (is_timed or is_spoilt)) or (is_first and numbers == len(filled)):
                    rank = (is_exact, has_quantity, is_plain, header[0], numbers)
                    yield _Fit(*rank, separator == parting, -place, names, labels, separator)


def _begun(text: Iterable[Line], row: str, columns: str | None, is_first: bool) -> "_Block | None":
    """The block that `row` begins, if the lines of `text` before it hold a header.

    A title or a remark can also name a unit and a quantity. So the header is the last line that has
    a name for each cell of the row, and a plain line goes before a comment.
    """
    headers = [each for each in text if FREQUENCY_UNIT.search(each[1])][-4:]
    if columns:
        headers = [(0, columns)] if headers or is_first else []
    fits = [fit for header in headers for fit in _fits(header, row, is_first)]
    if not fits:
        return None
    best = max(fits, key=lambda fit: fit[:-3])
    given = next((line for _, line in text if re.match(r'(?i)"?#\s*parameters\s*=', line)), "")
    found = re.findall(r"[{;]\s*([^={};]{1,200})=([^;}]*)", given)
    return _Block(best.line, *best[-3:], {key.strip(): value.strip() for key, value in found})


class _Block:
    def __init__(
        self,
        line: int,
        names: list[str],
        labels: list[Label],
        separator: str,
        given: dict[str, str],
    ) -> None:
        self.line, self.names, self.separator, self.parameters = line, names, separator, given
        self.numbers, self.rows, self._labels = list[int](), list[str](), labels
        self._wanted = [k for k, label in enumerate(labels) if label.kind]
        quantities = Counter(label for label in labels if label.kind and label.kind not in HERTZ)
        self.has_quantities = bool(quantities)
        if twice := next((label.kind for label, count in quantities.items() if count > 1), None):
            raise InputError(f"line {line}: more than one '{twice}' column has the same name")

    def _table(self) -> np.ndarray:
        """A row for each column. Text in a column that is not wanted becomes a code for it."""
        delimiter = None if self.separator in (" ", "  ") else self.separator
        with contextlib.suppress(ValueError):  # most files hold nothing but plain numbers
            table = np.loadtxt(self.rows, delimiter=delimiter, comments=None, ndmin=2).T
            if len(table) == len(self.names) and abs(table).max() < 1e30:
                return table
        values, marks, codes = array("d"), dict[str, int](), dict[str, int]()
        count, is_wanted = len(self.names), [bool(label.kind) for label in self._labels]
        for number, line in zip(self.numbers, self.rows, strict=True):
            cells = _cells(line, self.separator)
            if len(cells) < count or "".join(cells[count:]).strip():
                advice = "; with decimal commas, part the columns by semicolons"
                raise InputError(
                    f"line {number}: {len(_filled(cells))} values under {count} names"
                    + advice * (self.separator == "," and len(cells) > count)
                )
            for cell, is_number in zip(cells, is_wanted, strict=False):
                value = as_number(cell) if is_number else codes.setdefault(cell, len(codes))
                if value is None and cell.strip():
                    raise InputError(f"line {number}: expected a number, found {cell[:40]!r}")
                values.append(math.nan if value is None else value)
                if is_number and ("," in cell or "." in cell):
                    marks.setdefault(",."["." in cell], number)
        if len(marks) > 1:
            raise InputError(
                f"line {max(marks.values())}: the numbers have both points and commas; "
                "save them with no thousands separator"
            )
        return np.frombuffer(values).reshape(-1, count).T

    def parts(self, varied: set[str]) -> Iterator[Part]:
        table = (whole := self._table())[self._wanted]
        labels = [self._labels[k] for k in self._wanted]
        axes = [k for k, label in enumerate(labels) if label.kind in HERTZ]
        groups, is_blank = self._groups(table[axes[0]], whole), np.isnan(table)
        if len(groups) * (len(labels) - len(axes)) > 4 * MAX_TRACES:
            raise InputError(f"more than the limit of {MAX_TRACES:,} traces")
        has_several = len({label[1:] for label in labels if label.kind not in HERTZ}) > 1
        for k, label in enumerate(labels):
            if k in axes or is_blank[k].all():
                continue
            axis = max((each for each in axes if each < k), default=axes[0])
            # Beside others, a trace may lack some frequencies.
            is_lost = is_blank[axis] & ~is_blank[k] if has_several else is_blank[axis] | is_blank[k]
            if is_lost.any():
                raise InputError(f"line {self.numbers[is_lost.argmax()]}: a cell is empty")
            named = {each.partition("=")[0] for each in label.variation.split()}
            given = [
                f"{key}={self.parameters[key]}" for key in self.parameters if key in varied - named
            ]
            for swept, rows in groups.items():
                rows = rows[~is_blank[k, rows]]
                variation = " ".join(filter(None, [label.variation, *given, swept]))
                freq_hz = table[axis, rows] * HERTZ[str(labels[axis].kind)]
                if len(rows):
                    yield Part(label._replace(variation=variation), freq_hz, table[k, rows])

    def _groups(self, frequency: np.ndarray, whole: np.ndarray) -> dict[str, np.ndarray]:
        """The rows of each variation, told apart by as few of the other columns as it takes."""
        key = np.unique(frequency, return_inverse=True)[1]
        group, used, count = np.zeros(len(key), int), [], len(key)
        if key.max() + 1 < count:
            others = (k for k, label in enumerate(self._labels) if not label.kind)
            coded = {k: np.unique(whole[k], return_inverse=True)[1] for k in others}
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
            value = _cells(self.rows[row], self.separator)[k].strip()
            return f"{name.strip()}={value}{unit.rstrip('] ')}"

        return {
            " ".join(assigned(k, rows[0]) for k in sorted(used)): rows
            for rows in sorted(pieces, key=lambda rows: rows[0])
        }
