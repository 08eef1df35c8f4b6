"""What every study of a whole design states: its goals, effort and checks. This loads no solver."""

import itertools
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from meta_opt.geometry.deviation import Deviation
from meta_opt.geometry.generators import FeatureMm
from meta_opt.geometry.panel import MAX_SIDE, PanelSettings
from meta_opt.geometry.stack import MAX_FILMS, SheetOhms, Stack
from meta_opt.problems.base import ASSESS
from meta_opt.problems.objectives.settings import REDUCTION, CriteriaSettings
from meta_opt.settings import Count, Number, OneOrMore, Settings, Whole, within

if TYPE_CHECKING:
    from meta_opt.problems.objectives.criteria import Criteria, Preference

PhaseLimit = Annotated[Number, within(1, 180, "degrees")]
_Percent = Annotated[Number, within(0, 50, "percent")]
_MOST_SOLVED_SUPERCELL = 12
_MOST_FINITE_CELLS = 128**2  # a larger panel takes minutes, and its rim hardly counts
_POLISHES_BEFORE_RIM = 2
CANDIDATE, RIM, FINISH, FULL_WAVE = "candidate", "rim", "finish", "full wave"


class Goal(Settings):
    """A place on the front to polish toward: the best objectives within these limits."""

    phase_error_deg: PhaseLimit | None = None
    sheet_ohms: SheetOhms | None = None
    """Keep to this film, if it is searched, and report its best design even off the front."""
    films: Annotated[Count, Field(le=MAX_FILMS)] | None = None
    """Likewise for stacks of so many films."""
    weights: (
        Annotated[tuple[Annotated[Number, Field(ge=0, le=1000)], ...], Field(min_length=1)] | None
    ) = None
    """Of the study's objectives, in their order. Without them, the first alone counts."""
    within_tolerances: bool = False
    """Seek the reduction that 90% of boards keep, in place of the nominal one."""
    starts: Annotated[Count, Field(le=1000)] | None = None
    """In place of `polish.starts`."""
    random_starts: Annotated[Whole, Field(ge=0, le=1000)] = 0
    """So many random candidates replace the search's. They reach kinds of pair that it misses."""

    @property
    def preference(self) -> Preference:
        from meta_opt.problems.objectives.criteria import Preference

        return Preference(self.weights or (1.0,), self.phase_error_deg)

    def admits(self, stack: Stack) -> bool:
        is_foil = self.sheet_ohms is None or set(stack.films_ohms) == {self.sheet_ohms}
        return is_foil and self.films in (None, len(stack.films_ohms))

    def __str__(self) -> str:
        phase = "any phase" if self.phase_error_deg is None else f"within {self.phase_error_deg:g}°"
        foil = "" if self.sheet_ohms is None else f" at {self.sheet_ohms:g} Ω/sq"
        if self.weights:
            weights = "weights " + ", ".join(f"{each:.2g}" for each in self.weights)
            phase = weights + f", {phase}" * bool(self.phase_error_deg)
        films = "" if self.films is None else f", films: {self.films}"
        return phase + foil + films + ", within the tolerances" * self.within_tolerances


class PolishSettings(Settings):
    goals: Annotated[tuple[Goal, ...], Field(min_length=1, max_length=50)] = (Goal(),)
    starts: Annotated[Count, Field(le=1000)] = 9
    """Designs polished for each goal in each round."""
    rounds: Annotated[Whole, Field(ge=0, le=100)] = 3
    steps: Annotated[Count, Field(le=100_000)] = 150
    flips: Annotated[Whole, Field(ge=0, le=1000)] = 12
    """The most passes of pixel flips that finish a design."""


class FullWaveSettings(Settings):
    rounds: Annotated[Whole, Field(ge=0, le=100)] = 1
    """The first solves the best pairs full-wave. Later ones polish with what it found."""
    designs: Annotated[Count, Field(le=100)] = 1
    """For each goal in each round."""
    caution: Annotated[Number, within(0, 10, "")] = 0.0
    """Unlike neighbours disturb each other. Until that coupling has been estimated for a pair, the
    polish allows this times |Γ0 - Γ1|^2 / 4 for it, in the worst direction."""
    endless: bool = False
    """Solve the endless chessboard in place of the finite panel. It is quicker, and has no rim."""


class Tolerances(Settings):
    """How far each quantity may be off, either way. Each film and layer varies on its own."""

    sheet_percent: _Percent = 5.0
    etch_mm: Annotated[Number, within(0, 1, "mm")] = 0.025
    """Of every edge, so twice this in a line's width."""
    thickness_percent: _Percent = 2.0
    eps_r_percent: _Percent = 2.0
    pass_db: Annotated[Number, within(0, 100, "dB")] | None = None
    """The reduction that a board must keep to count in the yield. Without it, a study takes the
    most that 90% of one design's boards keep."""
    optimise: bool = False

    @property
    def corners(self) -> tuple[Deviation, ...]:
        """Those that join the objective. Etching raises a line's resistance, and thicker and
        denser layers both lower the band, so four are enough."""
        return tuple(
            Deviation(
                sheet * self.sheet_percent,
                100 * sheet * self.etch_mm,
                size * self.thickness_percent,
                size * self.eps_r_percent,
            )
            for sheet, size in itertools.product((0.01, -0.01), repeat=2)
            if self.optimise
        )


class DesignSettings(CriteriaSettings):
    min_feature_mm: FeatureMm = 0.2
    polish: PolishSettings = PolishSettings()
    panel: PanelSettings = PanelSettings()
    supercells: Annotated[tuple[Count, ...], OneOrMore, Field(max_length=12)] = ()
    """Sizes of supercell to choose among, in cells a side. The panel keeps its size."""
    full_wave: FullWaveSettings = FullWaveSettings()
    tolerances: Tolerances = Tolerances()

    @property
    def passed_share(self) -> float:
        """The `layers.passed_share` of its stacks: zero if they do not transmit."""
        return 0.0

    @property
    def criteria(self) -> Criteria:
        """Its objectives and constraints as torch functions."""
        return _criteria(type(self), self.model_dump_json())

    @property
    def goals(self) -> tuple[Goal, ...]:
        """`polish.goals`. Without any, several objectives are polished alone and then together."""
        count = len(self.objectives)
        if count < 2 or self.polish.goals != PolishSettings().goals:
            return self.polish.goals
        alone = (tuple(float(k == j) for j in range(count)) for k in range(count))
        return tuple(Goal(weights=each) for each in (*alone, (1 / count,) * count))

    @property
    def board_rounds(self) -> int:
        """`full_wave.rounds`, if there are two cells and the RCS of their panel counts."""
        is_panel = self.cell_count > 1 and any(each.quantity == REDUCTION for each in self.terms)
        return self.full_wave.rounds * is_panel

    @property
    def is_finite(self) -> bool:
        """Whether the full-wave rounds solve the finite panel, or else the endless chessboard."""
        cells = self.panel.rows * self.panel.columns * self.panel.supercell**2
        return not self.full_wave.endless and cells <= _MOST_FINITE_CELLS

    @property
    def full_wave_model(self) -> str:
        return "finite panel" if self.is_finite else "endless chessboard"

    @property
    def round_names(self) -> tuple[str, ...]:
        """The solver's rounds, in order."""
        names = [CANDIDATE, *(f"polish {k + 1}" for k in range(self.polish.rounds))]
        if self.polish.rounds:
            if self.board_rounds and self.is_finite:
                names.insert(1 + _POLISHES_BEFORE_RIM, RIM)
            names.append(FINISH)
        return (*names, *(f"{FULL_WAVE} {k + 1}" for k in range(self.board_rounds)), ASSESS)

    def starts_for(self, goal: Goal) -> int:
        return goal.starts or self.polish.starts

    def panel_with(self, supercell: int) -> PanelSettings:
        """`panel`, at the same size but with supercells of so many cells a side."""
        given = self.panel
        rows, columns = (n * given.supercell // supercell for n in (given.rows, given.columns))
        return PanelSettings(supercell=supercell, rows=rows, columns=columns)

    @property
    def is_one_pattern(self) -> bool:
        """Whether all cells are the same until their pixels are flipped."""
        return False

    @property
    def reports_front(self) -> bool:
        """Whether the whole Pareto front is reported, or each goal's best alone."""
        return True

    @property
    def has_conditions(self) -> bool:
        """Whether the first objective holds more than the nominal design at normal incidence."""
        return any(self.listed_objectives[0].theta_deg) or self.tolerances.optimise

    @model_validator(mode="after")
    def _solvable(self) -> Self:
        if self.full_wave.rounds and self.panel.supercell > _MOST_SOLVED_SUPERCELL:
            raise self.fault(
                "panel.supercell",
                f"must be at most {_MOST_SOLVED_SUPERCELL}, unless full_wave.rounds is 0",
            )
        if self.supercells and not self.board_rounds:
            message = (
                "needs two cells and full_wave.rounds, since only their coupling depends on it"
            )
            raise self.fault("supercells", message)
        sides = [n * self.panel.supercell for n in (self.panel.rows, self.panel.columns)]
        fitting = [
            size
            for size in range(1, _MOST_SOLVED_SUPERCELL + 1)
            if all(side % size == 0 and 2 <= side // size <= MAX_SIDE for side in sides)
        ]
        if unfit := set(self.supercells) - set(fitting):
            raise self.fault(
                "supercells",
                f"{min(unfit)} does not fit the panel of {sides[0]} x {sides[1]} cells; "
                f"choose among {fitting}",
            )
        for number, goal in enumerate(self.polish.goals):
            if goal.within_tolerances and not self.is_about_rcs:
                message = f"within_tolerances needs {REDUCTION} as the first objective"
                raise self.fault(f"polish.goals.{number}", message)
            if self.cell_count == 1 and goal.phase_error_deg is not None:
                raise self.fault(f"polish.goals.{number}", "a phase limit needs two cells")
            count = len(self.listed_objectives)
            if goal.weights and (len(goal.weights) > count or not any(goal.weights)):
                message = f"needs up to {count} weights, one for each objective, and not all zero"
                raise self.fault(f"polish.goals.{number}", message)
        return self


@lru_cache(maxsize=8)
def _criteria(kind: type[DesignSettings], settings_json: str) -> Criteria:
    """Made once in each process, since it may run a user's file."""
    from meta_opt.problems.objectives.criteria import Criteria

    settings = kind.model_validate_json(settings_json)
    return Criteria(settings, settings.passed_share, settings.tolerances.corners)
