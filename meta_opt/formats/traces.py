"""A file's traces: put together from their parts, listed, and chosen among."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError, InputWarning
from meta_opt.formats.blocks import MAX_TRACE_POINTS, MAX_TRACES, Part
from meta_opt.formats.labels import PHASES, is_reflection

SAME_FREQUENCY = 1e-5
"""Relative. Programs round their grids to six digits or more."""

_LOWEST_HZ, _HIGHEST_HZ = 1e4, 1e13
_SIZES = ("mag", "magnitude", "power", "db", "db10")
_LISTED = 6


class Spectrum(NamedTuple):
    freq_hz: np.ndarray
    """Ascending."""
    gamma: np.ndarray
    has_phase: bool
    """If not, `gamma` is the magnitude alone."""


class Trace(NamedTuple):
    quantity: str
    """Such as S11; empty if the file does not say."""
    variation: str
    spectrum: Spectrum

    @property
    def name(self) -> str:
        name = f"{self.quantity} {self.variation}".strip() or "unnamed"
        return "".join(filter(str.isprintable, name))[:300]


def assembled(parts: Iterable[Part]) -> list[Trace]:
    """Parts of one name make a trace. The nth magnitude of a name goes with its nth phase."""
    groups: dict[tuple[str, str, int], dict[str, Part]] = {}
    seen = Counter[tuple[str | None, ...]]()
    for part in parts:
        seen[part.label] += 1
        key = (*part.label[1:], seen[part.label])
        groups.setdefault(key, {})[str(part.label.kind)] = _ascending(part)
    whole = {key: each for key, each in groups.items() if _is_whole(each)}
    rest = [key for key in groups if key not in whole]
    if len(whole) == len(rest) == 1:  # such as "Level (dB)" and "Angle of gamma (deg)"
        ((key, found),) = whole.items()
        is_apart = key[1] != rest[0][1] or all(re.search(r"\d", each[0]) for each in (key, rest[0]))
        if not is_apart and found.keys().isdisjoint((*PHASES, "re")):
            found |= groups[rest.pop()]
    if not whole:
        raise InputError("needs the columns re and im, or mag, or db")
    if len(whole) > MAX_TRACES:
        raise InputError(f"more than the limit of {MAX_TRACES:,} traces")
    if rest:
        name = " ".join(filter(None, (*rest[0][:2], *groups[rest[0]])))
        warnings.warn(f"{name[:80]!r} is half a trace, and is left out", InputWarning, stacklevel=1)
    return [
        Trace(name, f"{variation} #{count}".strip() if count > 1 else variation, _spectrum(each))
        for (name, variation, count), each in whole.items()
    ]


def _is_whole(parts: Mapping[str, Part]) -> bool:
    return {"re", "im"} <= parts.keys() or not parts.keys().isdisjoint(_SIZES)


def _ascending(part: Part) -> Part:
    """Rows that are the same in all, as where a sweep's segments meet, count once."""
    if len(part.freq_hz) > MAX_TRACE_POINTS:
        raise InputError(f"more than the limit of {MAX_TRACE_POINTS:,} frequencies")
    freq_hz, first, same = np.unique(part.freq_hz, return_index=True, return_inverse=True)
    if (differs := part.values != part.values[first][same]).any():
        raise InputError(
            f"{part.freq_hz[differs][0] / 1e9:g} GHz appears twice with different values; give "
            "each sweep its own header, or add a column that tells them apart"
        )
    if freq_hz[0] < 0:
        raise InputError("a frequency is negative")
    if freq_hz[-1] > _HIGHEST_HZ or 0 < freq_hz[-1] < _LOWEST_HZ:
        raise InputError(f"the frequencies end at {freq_hz[-1]:g} Hz, so their unit must be wrong")
    return Part(part.label, freq_hz, part.values[first])


def _spectrum(parts: Mapping[str, Part]) -> Spectrum:
    if {"re", "im"} <= parts.keys():
        real, imaginary = _on_one_grid(parts["re"], parts["im"])
        return Spectrum(parts["re"].freq_hz, real + 1j * imaginary, True)
    size = next(parts[kind] for kind in _SIZES if kind in parts)
    phase = parts.get("deg") or parts.get("rad")
    if not phase and "phase" in parts:
        raise InputError("the phase has no unit; name its column deg or rad, or give --columns")
    if not phase:
        return Spectrum(size.freq_hz, _magnitude(size) + 0j, False)
    angle = _on_one_grid(size, phase)[1] * (np.pi / 180 if "deg" in parts else 1)
    return Spectrum(size.freq_hz, _magnitude(size) * np.exp(1j * angle), True)


def _on_one_grid(first: Part, second: Part) -> tuple[np.ndarray, np.ndarray]:
    if not is_same_grid(first.freq_hz, second.freq_hz):
        raise InputError(
            f"the '{first.label.kind}' and '{second.label.kind}' values are at different "
            f"frequencies: {len(first.values):,} and {len(second.values):,} of them"
        )
    return first.values, second.values


def is_same_grid(first_hz: np.ndarray, second_hz: np.ndarray) -> bool:
    return len(first_hz) == len(second_hz) and np.allclose(first_hz, second_hz, SAME_FREQUENCY, 0)


def _magnitude(part: Part) -> np.ndarray:
    (kind, name, _), values = part.label, part.values
    if kind == "magnitude" and values.min() < -2 and values.max() < 1:  # which nothing linear is
        kind = "db"
    if kind in ("db", "db10"):
        is_loss = re.search("(?i)reduction", name) or (
            re.search("(?i)loss", name) and np.median(values) > 0
        )
        return 10 ** ((-values if is_loss else values).clip(max=200) / (20 if kind == "db" else 10))
    if values.min() < 0:
        raise InputError("a magnitude is negative; if it is in dB, name the column db")
    if kind != "power" and re.search("(?i)rcs", name):
        raise InputError("an RCS needs its unit in the header: dBsm or m2")
    return np.sqrt(values) if kind == "power" else values


def _tokens(text: str) -> list[str]:
    """In one spelling: w='4.0mm' is w=4mm."""
    text = re.sub(r"\s*=\s*", "=", re.sub("['\"]", "", text.casefold()))
    number = r"(?<==)[-+]?\d*[.,]?\d+(e[-+]?\d+)?"
    text = re.sub(number, lambda found: f"{float(found[0].replace(',', '.')):.12g}", text)
    return [token.rstrip(",;") for token in text.replace(";", ",").split()]


class Traces(tuple[Trace, ...]):
    @cached_property
    def _index(self) -> dict[str, set[int]]:
        index = defaultdict(set)
        for number, trace in enumerate(self):
            for token in _tokens(f"{trace.quantity or 'unnamed'} {trace.variation}"):
                for spelling in (token, re.sub(r"(=.*\d)[^\W\d]+$", r"\1", token)):  # or no unit
                    index[spelling].add(number)
        return dict(index)

    def _matching(self, selector: int | str) -> list[int]:
        if re.fullmatch(r"\s*[0-9]{1,9}\s*", str(selector)):
            return [int(selector) - 1] * (0 < int(selector) <= len(self))
        found = [
            self._index.get(word)
            or set().union(*(self._index[k] for k in self._index if word in k and "=" not in k))
            for word in _tokens(str(selector))
        ]
        return sorted(set.intersection(*sorted(found, key=len))) if found else []

    def chosen(
        self, selector: int | str | None, needs_reflection: bool, prefers_reflection: bool = True
    ) -> Trace:
        """By its number from 1, or by words of its name. No choice is needed among equal traces.

        Of several that match, the reflections are meant, and not that of a bare metal back.
        """
        found: Sequence[int] = range(len(self)) if selector is None else self._matching(selector)
        if selector is None and needs_reflection:
            found = [k for k in found if is_reflection(self[k].quantity)]
        for is_meant in (
            lambda trace: not prefers_reflection or is_reflection(trace.quantity),
            lambda trace: not np.allclose(trace.spectrum.gamma, -1, 0, 1e-6),
            lambda trace: not trace.quantity and trace.spectrum.has_phase,  # our own re and im
        ):
            found = [k for k in found if is_meant(self[k])] or found
        if found and all(_is_equal(self[found[0]].spectrum, self[k].spectrum) for k in found[1:]):
            return self[found[0]]
        cause = "several traces" if found else "no reflection"
        if selector is not None:
            cause = f"{'several traces match' if found else 'no trace matches'} {selector!r:.60}"
        found = found or range(len(self))
        listed = "; ".join(f"{k + 1}: {self[k].name}" for k in found[:_LISTED])
        more = f"; and {len(found) - _LISTED:,} more, as `spectrum list` shows"
        raise InputError(
            f"{cause}; choose a trace by its number or by words of its name "
            f"({listed}{more * (len(found) > _LISTED)})"
        )


def _is_equal(first: Spectrum, second: Spectrum) -> bool:
    is_alike = first.has_phase == second.has_phase and is_same_grid(first.freq_hz, second.freq_hz)
    return is_alike and np.allclose(first.gamma, second.gamma, 1e-7, 1e-12)
