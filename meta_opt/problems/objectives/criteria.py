"""A study's objectives and constraints, as every stage of it uses them.

A search takes `values`, a polish takes `loss`, and a ranking takes the `values` of the solver's
response. All three come from the same quantities.
"""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from meta_opt.errors import InputError, reason_for
from meta_opt.files.record import file_hash
from meta_opt.geometry.deviation import Deviation
from meta_opt.geometry.stack import Stack
from meta_opt.problems.base import Objective
from meta_opt.problems.objectives.bands import in_bands
from meta_opt.problems.objectives.response import (
    Channel,
    Condition,
    Response,
    Sampling,
    Selection,
    as_solved,
    may_turn,
)
from meta_opt.problems.objectives.settings import (
    PHASE_ERROR,
    ConstraintSettings,
    CriteriaSettings,
    ObjectiveSettings,
    term_names,
)
from meta_opt.problems.objectives.terms import Term
from meta_opt.solvers.periodic.layers import Wave, grating_onset_hz
from meta_opt.user_code import code_hash, is_code

_GUARD_MARGIN_DB = 0.24
_NO_CROSS = 1e-5


class Preference(NamedTuple):
    """One place on the front of a study's objectives."""

    weights: Sequence[float] = (1.0,)
    """Of the first objectives. The others have none."""
    phase_error_deg: float | None = None
    """A further limit on a pair's departure from 180°."""


class Criteria:
    """The objectives and constraints of some settings, and what must be solved for them.

    Args:
        settings: What is wanted.
        passed_share: The stack's `layers.passed_share`. At zero, no transmission is solved.
        corners: Deviations under which the first objective must hold too, at normal incidence.
    """

    def __init__(
        self,
        settings: CriteriaSettings,
        passed_share: float = 0.0,
        corners: tuple[Deviation, ...] = (),
    ) -> None:
        self.settings, self.symmetry = settings, settings.cell_symmetry
        self._passed_share, self.transmits = passed_share, passed_share > 0
        named, count = (
            zip(settings.terms, term_names(settings), strict=True),
            len(settings.listed_objectives),
        )
        terms = [self._terms(*each, corners * (k == 0)) for k, each in enumerate(named)]
        self.objectives = [each for (each,) in terms[:count]]
        self.constraints = [each for both in terms[count:] for each in both]
        asked = [Condition(), *(c for each in self.terms for c in each.conditions)]
        solved = [
            Condition(each, deviation)
            for wave, deviation in asked
            for each in as_solved(wave, self.symmetry)
        ]
        self.conditions = tuple(dict.fromkeys(solved))
        """The nominal cell at normal incidence comes first."""
        turns = any(may_turn(each.wave, self.symmetry) for each in self.conditions)
        sides, parts = [False, True][: 1 + self.transmits], [False, True][: 1 + turns]
        self.channels = tuple(itertools.starmap(Channel, itertools.product(sides, parts)))
        self._selections: dict[tuple[Term, bytes], Selection] = {}
        self._phase_limits: dict[float, list[Term]] = {}

    @property
    def terms(self) -> list[Term]:
        return [*self.objectives, *self.constraints]

    @property
    def directions(self) -> tuple[Objective, ...]:
        return tuple(Objective(each.name, each.is_raised) for each in self.objectives)

    def _terms(
        self, given: ObjectiveSettings | ConstraintSettings, name: str, corners: Sequence[Deviation]
    ) -> list[Term]:
        waves = list(self._waves(given))
        conditions = [Condition(each) for each in waves]
        conditions += [Condition(w, each) for each in corners for w in waves if not w.theta_deg]
        options = dict(given.options)
        if given.quantity == PHASE_ERROR:
            options.setdefault("gamma_floor", self.settings.gamma_floor)
        rest = (self.settings.bands_of(given), tuple(conditions), options)
        if isinstance(given, ObjectiveSettings):
            return [Term(name, given.quantity, bool(given.maximise), None, *rest)]
        limits = {
            key: each for key, each in (("min", given.min), ("max", given.max)) if each is not None
        }
        return [
            Term(name + f"_{key}" * (len(limits) > 1), given.quantity, key == "min", limit, *rest)
            for key, limit in limits.items()
        ]

    def _waves(self, given: ObjectiveSettings | ConstraintSettings) -> Iterator[Wave]:
        kinds = {"both": (True, False), "te": (True,), "tm": (False,)}[given.polarisation]
        for theta in given.theta_deg:
            is_one_plane = not theta or self.symmetry.is_isotropic
            for phi in given.phi_deg or ((0.0,) if is_one_plane else (0.0, 90.0)):
                yield from (Wave(theta, phi, is_te) for is_te in (kinds if theta else kinds[::-1]))

    def _phase_limit(self, deg: float) -> list[Term]:
        if deg not in self._phase_limits:
            bands = self.objectives[0].bands
            given = ConstraintSettings(quantity=PHASE_ERROR, max=deg, band_ghz=bands)
            self._phase_limits[deg] = self._terms(given, PHASE_ERROR, ())
        return self._phase_limits[deg]

    def sampling(self, freq_hz: np.ndarray) -> Sampling:
        """All that must be solved, at these frequencies."""
        return Sampling(freq_hz, self.conditions, self.channels)

    def response(
        self, term: Term, vectors: torch.Tensor, freq_hz: np.ndarray, **known: Any
    ) -> Response:
        """What `term` sees of cells' `vectors`. `known` are further fields of `Response`."""
        if (key := (term, freq_hz.tobytes())) not in self._selections:
            sampling, inside = self.sampling(freq_hz), in_bands(freq_hz, term.bands)
            self._selections[key] = Selection(sampling, self.symmetry, term.conditions, inside)
        return Response(vectors, self._selections[key], **known)

    def from_normal(self, gamma: torch.Tensor) -> torch.Tensor:
        """Vectors from a model that knows only Γ at normal incidence: ``(..., cells, n_freq)``.

        Every wave is taken to be reflected like that, and the films to absorb none of the rest.
        """
        if len(self.conditions) * len(self.channels) == 1:
            return gamma
        power = self._passed_share * (1 - gamma.abs() ** 2)
        passed = power.clamp(min=1e-6).sqrt().to(gamma.dtype)
        rows = {Channel(): gamma, Channel(is_transmitted=True): passed}
        by_channel = [rows.get(each, 0 * gamma) for each in self.channels]
        return torch.cat([each for each in by_channel for _ in self.conditions], dim=-1)

    def worst(self, vectors: torch.Tensor, freq_hz: np.ndarray, **known: Any) -> torch.Tensor:
        """Each objective's worst value, and then each constraint's: ``(..., terms)``."""
        responses = ((each, self.response(each, vectors, freq_hz, **known)) for each in self.terms)
        return torch.stack([each.worst(response) for each, response in responses], dim=-1)

    def values(self, vectors: torch.Tensor, freq_hz: np.ndarray, **known: Any) -> torch.Tensor:
        """As a `SearchProblem` gives them: the objectives, and then each constraint's excess."""
        columns, count = self.worst(vectors, freq_hz, **known).unbind(-1), len(self.objectives)
        excess = [
            each.excess(value)
            for each, value in zip(self.constraints, columns[count:], strict=True)
        ]
        return torch.stack([*columns[:count], *excess], dim=-1)

    def cost(self, values: torch.Tensor, preference: Preference) -> torch.Tensor:
        """`values` as one figure to minimise, with the price of passing the limits added."""
        columns, count = values.unbind(-1), len(self.objectives)
        weighted = zip(self.objectives, columns, preference.weights, strict=False)
        total = sum(weight * each.cost_db(value) for each, value, weight in weighted if weight)
        for each, excess in zip(self.constraints, columns[count:], strict=True):
            value = each.limit + (-excess if each.is_raised else excess)  # type: ignore[operator]
            total = total + each.cost_db(value).clamp(min=0)
        for each, value in zip(self.objectives, columns, strict=False):
            if each.source == PHASE_ERROR and preference.phase_error_deg:
                (limit,) = self._phase_limit(preference.phase_error_deg)
                total = total + limit.cost_db(value).clamp(min=0)
        return torch.as_tensor(total)

    def loss(
        self,
        vectors: torch.Tensor,
        freq_hz: np.ndarray,
        preference: Preference,
        sharpness: float = 1e3,
        strictness: float = 1.0,
        has_margins: bool = False,
        **known: Any,
    ) -> torch.Tensor:
        """One smooth figure ``(...)`` to minimise: the objectives, and the price of the limits.

        Args:
            vectors: The cells' ``(..., cells, values)``, as `sampling` lays them out.
            freq_hz: Their frequencies.
            preference: How the objectives are weighed.
            sharpness: Worst cases are soft maxima, which span about 1 / `sharpness` dB.
            strictness: Scales the price of passing a limit.
            has_margins: Whether to aim a little inside each limit.
            known: Further fields of `Response`.
        """

        def soft_worst(costs_db: torch.Tensor) -> torch.Tensor:
            # As logsumexp, which is slow where its terms underflow.
            most = costs_db.detach().amax(dim=-1, keepdim=True)
            shares = (sharpness * (costs_db - most)).clamp(min=-50).exp()
            return most[..., 0] + shares.sum(dim=-1).log() / sharpness

        weighted = [
            each for each in zip(self.objectives, preference.weights, strict=False) if each[1]
        ]
        limit = preference.phase_error_deg
        limits = [*self.constraints, *(self._phase_limit(limit) if limit else ())]
        total, excess = torch.zeros(()), list[torch.Tensor]()
        for each, weight in (*weighted, *((each, 0.0) for each in limits)):
            response = self.response(each, vectors, freq_hz, **known)
            costs_db = each.cost_db(each.samples(response))
            excess += [guard + _GUARD_MARGIN_DB * has_margins for guard in each.guards(response)]
            if weight:
                total = total + weight * soft_worst(costs_db)
            else:
                excess.append(costs_db + each.quantity.margin_db * has_margins)
        if not excess:
            return total
        return total + strictness * soft_worst(torch.cat([*excess, 0 * total[..., None]], dim=-1))

    def digests(self) -> dict[str, np.ndarray]:
        """A hash of each user's file that a term needs. None may change while a study lasts."""
        code = {
            f"{each.key}/code": code_hash(each.source)
            for each in self.terms
            if is_code(each.source)
        }
        files = {
            f"{each.key}/{key}": file_hash(Path(each.given[key]))
            for each in self.terms
            for key in ("file", "phase_file")
            if not is_code(each.source) and each.given.get(key)
        }
        return {key: np.array(each) for key, each in (code | files).items()}

    def check(self, stack: Stack, freq_hz: np.ndarray) -> None:
        """Load users' code and files, and try each term. Raises `InputError` if one cannot work."""
        cells, size = self.settings.cell_count, len(self.sampling(freq_hz).rows) * len(freq_hz)
        for each in self.terms:
            try:
                if each.quantity.cells not in (None, cells):
                    raise InputError(f"is about {each.quantity.cells} cells, not {cells}")
                if each.quantity.needs_transmission and not self.transmits:
                    raise InputError("needs a stack with backing: open, or a sheet that transmits")
                if each.quantity.needs_one_order:
                    _refuse_grating_lobes(each, stack)
                if each.quantity.is_share and not 0 <= (each.limit or 0) <= 1:
                    raise InputError(f"runs from 0 to 1, so {each.limit:g} is no limit for it")
                vectors = (0.3 + 0.4j) * torch.linspace(0.5, 1, size).expand(2, cells, size)
                response = self.response(each, vectors, freq_hz)
                if each.quantity.needs_cross and response.cross.abs().max() < _NO_CROSS:
                    raise InputError(
                        f"no {self.symmetry.name} cell turns this wave's polarisation; use "
                        "symmetry: two_mirrors with phi_deg: 45, or symmetry: diagonal_mirrors"
                    )
                each.worst(response)
            except OSError:
                raise
            except Exception as error:
                reason = reason_for(error).removeprefix(f"{each.source}: ")
                raise InputError(f"{each.source}: {reason}") from None


def _refuse_grating_lobes(term: Term, stack: Stack) -> None:
    onset_ghz = grating_onset_hz(stack, max(c.wave.theta_deg for c in term.conditions)) / 1e9
    if term.bands[-1][1] > onset_ghz:
        raise InputError(
            f"above {onset_ghz:.4g} GHz grating lobes carry power away, which would pass for loss; "
            "use a shorter period, or reflection_db"
        )
