"""A file's traces: put together from their parts, listed, and chosen among."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from meta_opt.errors import InputError
from meta_opt.formats.exports.blocks import MAX_TRACE_POINTS, Part
from meta_opt.formats.exports.headers import MAX_TRACES
from meta_opt.formats.exports.labels import PHASES, SIZES, is_reflection, may_be_one_quantity

SAME_FREQUENCY = 1e-5
"""Relative. Programs round their grids to six digits or more."""

_LOWEST_HZ, _HIGHEST_HZ = 1e4, 1e13
_LISTED = 6
_MOST_RIVALS = 100  # traces of one variation, among which a lone phase looks for its magnitude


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
    is_level: bool = False
    """It is an RCS or a received power, and so may exceed 1."""
    fault: str = ""
    """Why it cannot be used, if there is a reason. Its values are then NaN."""

    @property
    def name(self) -> str:
        name = f"{self.quantity} {self.variation}".strip() or "unnamed"
        return "".join(filter(str.isprintable, name))[:300]


_Key = tuple[str, str, int]
"""A quantity, its variation, and how many times the file has given that pair."""


def assembled(parts: Sequence[Part], notes: list[str]) -> list[Trace]:
    """Parts of one name make a trace. The nth magnitude of a name goes with its nth phase.

    `notes` gains a sentence for whatever is left out or assumed. One trace that cannot be used
    keeps its `fault` and spoils no other; if none can be used, `InputError` gives the first cause.
    """
    groups: dict[_Key, dict[str, Part]] = {}
    seen = Counter[tuple[str | None, ...]]()
    for part in _with_decibels_found(list(_with_swept_parameters(parts))):
        seen[part.label] += 1
        key = (part.label.name, part.label.variation, seen[part.label])
        groups.setdefault(key, {})[str(part.label.kind)] = part
    _join_halves(groups)
    whole = {key: each for key, each in groups.items() if _is_whole(each)}
    halves = {f"{key[0]} {' '.join(groups[key])}".strip()[:80] for key in groups.keys() - whole}
    listed = ", ".join(map(repr, sorted(halves)[:_LISTED]))
    if not whole:
        raise InputError(f"needs the columns re and im, or mag, or db, and has only {listed}")
    if len(whole) > MAX_TRACES:
        raise InputError(f"more than the limit of {MAX_TRACES:,} traces")
    if halves:
        notes.append(f"left out, as half a trace whose other half was not found: {listed}")
    traces = [_trace(key, each, notes) for key, each in whole.items()]
    if all(each.fault for each in traces):
        raise InputError(traces[0].fault)
    return traces


def _with_swept_parameters(parts: Sequence[Part]) -> Iterator[Part]:
    """Each part, with those of the simulator's parameters that differ among the parts."""
    given = {item for part in parts for item in part.parameters.items()}
    counts = Counter(key for key, _ in given)
    for part in parts:
        variation = part.label.variation
        swept = [
            f"{key}={value}"
            for key, value in part.parameters.items()
            if counts[key] > 1 and f" {key}=" not in f" {variation}"
        ]
        label = part.label._replace(variation=" ".join([*swept, variation]).strip())
        yield part._replace(label=label) if swept else part


def _with_decibels_found(parts: Sequence[Part]) -> Iterator[Part]:
    """CST writes [Magnitude] over decibels too. Those are negative, as no magnitude is."""

    def is_negative(values: np.ndarray) -> bool:
        return bool(values.min() < 0 and values.max() < min(1, -values.min() / 2))

    has_decibels = any(is_negative(x.values) for x in parts if x.label.kind == "magnitude")
    for part in parts:
        is_in_doubt = has_decibels and part.label.kind == "magnitude"
        # A lossless cell in such a sweep lies at 0 dB, give or take its rounding.
        if is_in_doubt and (is_negative(part.values) or part.values.max() < 0.05):
            part = part._replace(label=part.label._replace(kind="db"))
        yield part


def _is_whole(parts: Mapping[str, Part]) -> bool:
    return {"re", "im"} <= parts.keys() or not parts.keys().isdisjoint(("complex", *SIZES))


def _join_halves(groups: dict[_Key, dict[str, Part]]) -> None:
    """A phase or an imaginary part joins its other half under another name, if only one fits."""
    by_variation = defaultdict[tuple[str, int], list[_Key]](list)
    for key in groups:
        by_variation[key[1:]].append(key)
    for keys in by_variation.values():
        if len(keys) > _MOST_RIVALS:
            continue
        pairs = [
            (half, other)
            for half in keys
            if not _is_whole(groups[half])
            for other in keys
            if _completes(groups[half], groups[other]) and may_be_one_quantity(half[0], other[0])
        ]
        uses = Counter(key for pair in pairs for key in pair)
        for half, other in pairs:
            if uses[half] == uses[other] == 1:
                groups[other] |= groups.pop(half)


def _completes(half: Mapping[str, Part], other: Mapping[str, Part]) -> bool:
    if half.keys() <= set(PHASES):
        return other.keys() <= set(SIZES)
    return "im" in half and "re" in other and "im" not in other


def _trace(key: _Key, parts: Mapping[str, Part], notes: list[str]) -> Trace:
    name, variation, count = key
    variation = f"{variation} #{count}".strip() if count > 1 else variation
    is_level = bool(parts.keys() & {"dbsm", "sqm"} or re.search("(?i)rcs|level", name))
    if not (fault := next((each.fault for each in parts.values() if each.fault), "")):
        try:
            ascending = {kind: _ascending(each) for kind, each in parts.items()}
            return Trace(name, variation, _spectrum(ascending, notes), is_level)
        except InputError as error:
            fault = str(error)
    freq_hz = np.unique(next(iter(parts.values())).freq_hz)
    return Trace(name, variation, Spectrum(freq_hz, freq_hz * np.nan, False), is_level, fault)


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
    return part._replace(freq_hz=freq_hz, values=part.values[first])


def _spectrum(parts: Mapping[str, Part], notes: list[str]) -> Spectrum:
    if "complex" in parts:
        return Spectrum(parts["complex"].freq_hz, parts["complex"].values, True)
    if {"re", "im"} <= parts.keys():
        real, imaginary = _on_one_grid(parts["re"], parts["im"])
        return Spectrum(parts["re"].freq_hz, real + 1j * imaginary, True)
    size = next(parts[kind] for kind in SIZES if kind in parts)
    if lone := parts.get("re") or parts.get("im"):
        notes.append(f"left out: {lone.label.name[:80]} {lone.label.kind}, which lacks its pair")
    if not (phase := next((parts[kind] for kind in PHASES if kind in parts), None)):
        return Spectrum(size.freq_hz, _magnitude(size) + 0j, False)
    angle = _on_one_grid(size, phase)[1]
    if phase.label.kind == "phase":
        # Radians, wrapped or not, begin within one turn and never leap by more.
        if max(abs(angle[0]), abs(np.diff(angle)).max(initial=0)) < 6.3:
            raise InputError("the phase has no unit; name its column deg or rad, or give --columns")
        notes.append("the phase has no unit; its values are taken as degrees")
    angle = angle if phase.label.kind == "rad" else np.radians(angle)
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
    kind, name, values = part.label.kind, part.label.name, part.values
    if kind in ("db", "dbsm", "db10"):
        is_loss = re.search("(?i)reduction", name) or (
            re.search(r"(?i)loss|\bRL\b", name) and np.median(values) > 0
        )
        decibels = (-values if is_loss else values).clip(max=200)
        return 10 ** (decibels / (10 if kind == "db10" else 20))
    if values.min() < 0:
        raise InputError("a magnitude is negative; if it is in dB, name the column db")
    if kind != "sqm" and re.search("(?i)rcs", name):
        raise InputError("an RCS needs its unit in the header: dBsm or m2")
    return np.sqrt(values) if kind in ("power", "sqm") else values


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
        """One trace. No choice is needed among equal ones.

        Of several that match, the reflections are meant, and not that of a bare metal back or of a
        port that was not measured.

        Args:
            selector: Its number from 1, or words of its name. None matches all.
            needs_reflection: Without a `selector`, take nothing else.
            prefers_reflection: Pass over the others, if there is a reflection.

        Raises:
            InputError: If none or several are meant, or the one that is meant has a `fault`.
        """
        found: Sequence[int] = range(len(self)) if selector is None else self._matching(selector)
        if selector is None and needs_reflection:
            found = [k for k in found if is_reflection(self[k].quantity)]
        for is_meant in (
            lambda trace: not prefers_reflection or is_reflection(trace.quantity),
            lambda trace: not np.allclose(trace.spectrum.gamma, -1, 0, 1e-6),
            lambda trace: (
                bool(trace.variation) or not np.allclose(trace.spectrum.gamma, 0, 0, 1e-9)
            ),
        ):
            found = [k for k in found if is_meant(self[k])] or found
        found = self._our_own(found)
        if found and all(_is_equal(self[found[0]], self[k]) for k in found[1:]):
            if (trace := self[found[0]]).fault:
                raise InputError(f"{trace.name}: {trace.fault}")
            return trace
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

    def _our_own(self, found: Sequence[int]) -> Sequence[int]:
        """Of a table of ours, its re and im; or its reduction, if the other polarisation adds."""
        if len({self[k].variation for k in found}) > 1:
            return found
        own = [k for k in found if not self[k].quantity and self[k].spectrum.has_phase]
        totals = [k for k in found if self[k].quantity == "reduction"]
        if len(own) == len(totals) == 1:
            co, total = self[own[0]].spectrum, self[totals[0]].spectrum
            is_same = is_same_grid(co.freq_hz, total.freq_hz)
            return own if is_same and np.allclose(abs(co.gamma), total.gamma, 0, 1e-4) else totals
        return own or found


def _is_equal(first: Trace, second: Trace) -> bool:
    ours, theirs = first.spectrum, second.spectrum
    is_alike = ours.has_phase == theirs.has_phase and is_same_grid(ours.freq_hz, theirs.freq_hz)
    return is_alike and np.allclose(ours.gamma, theirs.gamma, 1e-7, 1e-12, equal_nan=True)
