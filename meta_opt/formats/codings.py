"""Coding matrices as text: which cell fills each supercell, with the rows as seen from above."""

import re
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase

import numpy as np

from meta_opt.errors import InputError
from meta_opt.formats.numbers import as_number
from meta_opt.geometry.panel import MAX_KINDS, MAX_SIDE, codes_in_words

_DIGITS = re.compile(r"[0-9a-f]+", re.IGNORECASE)


def parse_coding(path: Path, lines: Sequence[list[str]], kinds: int) -> np.ndarray:
    """The matrix in a text file, from the words on each of its lines.

    Raises `InputError`, naming the line, for a word that is not the code of one of `kinds` cells.
    """
    rows = [(number, words) for number, words in enumerate(lines, start=1) if words]
    while len(rows) > 1 and _is_title(rows[0][1], kinds):
        del rows[0]
    if not rows:
        raise InputError(f"{path}: no rows of codes found")
    if len(rows) > MAX_SIDE:
        raise InputError(f"{path}: a panel has 1 to {MAX_SIDE} supercells a side")
    every = {word for _, words in rows for word in words}
    is_spaced = len(rows[0][1]) > 1
    bits = max(map(len, every))
    is_binary = bits > 1 and all(re.fullmatch(f"[01]{{{bits}}}", word) for word in every)
    base = 2 if is_spaced and is_binary and 2 < kinds <= 2**bits else 10
    is_grouped = all(map(str.isdigit, every)) and (bits > 2 or (is_binary and kinds <= 2))
    is_packed = not is_spaced or (base == 10 and is_grouped)
    matrix: list[list[int]] = []
    for number, words in rows:
        try:
            row = [_code(word, base, kinds) for word in (_unpacked(words) if is_packed else words)]
            if matrix and len(row) != len(matrix[0]):
                raise InputError(f"{len(row)} codes, but the first row has {len(matrix[0])}")
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        matrix.append(row)
    return np.array(matrix)


def _is_title(words: list[str], kinds: int) -> bool:
    """Prose, or a spreadsheet's column letters where no letter can be a code."""
    text = "".join(words).upper()
    if kinds <= 10 and len(words) > 1 and ascii_uppercase.startswith(text):
        return True
    is_data = sum(as_number(word) is not None for word in words) > len(words) / 2
    is_prose = not _DIGITS.fullmatch(text) and sum(map(str.isalpha, text)) >= len(text) / 3
    return is_prose and not is_data


def _unpacked(words: list[str]) -> list[str]:
    """Runs of digits, taken apart. A number such as 1.0 stays whole."""
    return [code for word in words for code in (word if _DIGITS.fullmatch(word) else [word])]


def _code(word: str, base: int, kinds: int) -> int:
    if len(word) == 1 and _DIGITS.fullmatch(word):
        value: float | None = int(word, MAX_KINDS)
    else:
        value = int(word, 2) if base == 2 else as_number(word)
    if value is None or value < 0 or value % 1:
        raise InputError(f"{word[:20]!r} is no code; {codes_in_words(kinds)}")
    if value >= kinds:
        raise InputError(f"the code {word[:20]} has no cell; {codes_in_words(kinds)}")
    return int(value)
