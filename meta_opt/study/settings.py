"""The study file, and the bundled ones. Importing this loads no solver."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, model_validator

from meta_opt.errors import InputError, did_you_mean
from meta_opt.files import bundled, check_replaceable, is_file, write_bytes
from meta_opt.formats.spectrum_settings import Overlays
from meta_opt.optimisers.comparison_settings import ComparisonSettings
from meta_opt.optimisers.settings import (
    GradientSettings,
    InverseSearch,
    PairSearch,
    PlainSearch,
    SearchSettings,
    ShapeSearch,
)
from meta_opt.problems.coding_settings import CodingSettings
from meta_opt.problems.inverse_settings import InverseSettings
from meta_opt.problems.outside_settings import Outside, Verifier
from meta_opt.problems.pair_settings import PairSettings
from meta_opt.problems.sheet_settings import AIMS, UncertaintySettings, WorstCaseSettings
from meta_opt.problems.stack_settings import StackSettings
from meta_opt.problems.tuning_settings import TuningSettings
from meta_opt.settings import AnyCase, OneOrMore, Seed, Settings, explained, lowered, refuse_changes
from meta_opt.user_code import code_beside

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(Settings)

PREDICTED, VERIFIED, TRAINED = "predicted", "verified", "trained"
"""The kinds of trial. Each has its own Optuna study, so that no plot mixes them."""

SCHEMA_FILE, _OTHER_SCHEMA_FILE = "study.schema.json", "meta-opt.schema.json"

Beside = Callable[[str, str], str]


def _is_mark(character: str) -> bool:
    """An accent that is written apart from its letter, or a vowel sign of an Indic script."""
    return unicodedata.category(character).startswith("M")


def _composed(name: str) -> str:
    """macOS leaves accents apart. Other names stay, since a stored study is found by its name."""
    return unicodedata.normalize("NFC", name) if any(map(_is_mark, name)) else name


def _plain_name(name: str, punctuation: str) -> str:
    """With `_` for each character that a name may not hold."""
    return "".join(
        each if each.isalnum() or (k and (each in punctuation or _is_mark(each))) else "_"
        for k, each in enumerate(_composed(name)[:100])
    )


def _is_plain(name: str) -> str:
    if not name or _plain_name(name, " .-") != _composed(name):
        raise ValueError("must be up to 100 letters, digits, spaces, '_', '.' and '-'")
    return _composed(name)


class _OfItsKind(ModelMetaclass):
    """Makes ``Study(**keys)`` give what ``Study.of(keys)`` does."""

    def __call__(cls, **keys: Any) -> Any:
        with explained(keys):
            return Study.of(keys) if cls is Study else super().__call__(**keys)


class Study(Settings, metaclass=_OfItsKind):
    """What every study file has. Reading or making one gives the subclass that `problem` names."""

    job_source: ClassVar[str] = "solver"
    budgets: ClassVar[tuple[str, ...]] = ()
    """The keys that may be raised to continue a stored study."""

    name: Annotated[str, AfterValidator(_is_plain)] = "study"
    """Names the Optuna studies and the default output folder. A file's own name, unless given."""
    problem: Annotated[
        Literal[
            "pair", "stack", "coding", "inverse", "tune", "compare", "uncertainty", "worst_case"
        ],
        AnyCase,
    ] = "pair"
    seed: Seed = 0

    @classmethod
    def _validated(cls, data: Mapping[str, Any]) -> "Study":
        given = lowered(data)
        implied = next((kind for key, kind in IMPLIED.items() if key in given), "pair")
        problem = Study.model_validate({"problem": given.get("problem", implied)}).problem
        return KINDS[problem].model_validate(data)

    @classmethod
    def find(cls, file: Path | str, overrides: Sequence[str] = ()) -> "Study":
        """From a file; a bare name that is no file here means the bundled study of that name."""
        path = Path(file)
        is_bundled = not path.is_file() and path.name == str(file)
        path = bundled_study(str(file)) if is_bundled else path
        study = cls.load(path, overrides)

        def beside(key: str, name: str) -> str:
            """A path written in the file means the one next to it, if there is one."""
            typed = (each.partition("=")[0].strip().lower() for each in overrides)
            is_typed = any(
                f"{key}.".startswith(f"{each}.") or each.startswith(key) for each in typed
            )
            near = path.parent / name
            is_word = key.endswith("command")  # which is a path only if it names a file
            is_near = is_file(near) or (not is_word and near.exists())
            return near.as_posix() if not (is_bundled or is_typed) and is_near else name

        update = study._paths(beside)
        if "name" not in study.model_fields_set:
            update["name"] = _plain_name(path.stem, " -")
        return study.model_copy(update=update)

    def _paths(self, beside: Beside) -> dict[str, Any]:
        """The keys that name other files, as `beside` finds those."""
        return {}

    @property
    def default_folder(self) -> Path:
        return Path("runs", self.name)

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        """Each has its own Optuna study. The last is that of the rounds' jobs."""
        return (PREDICTED, VERIFIED)

    def refuse_unless_grown(self, stored: "Study", message: str) -> None:
        refuse_changes(stored, self, message, self.budgets)

    def rounds_kept(self, outgrown: Any) -> int:
        """How many of the first rounds of jobs a raise from `outgrown` leaves as they are."""
        return 0


def _search_beside(beside: Beside, search: Any) -> dict[str, Any]:
    optimiser = code_beside(beside, "search.optimiser", search.optimiser)
    return {"search": search.model_copy(update={"optimiser": optimiser})}


def _files_beside(beside: Beside, key: str, entries: Sequence[Any]) -> tuple[Any, ...]:
    def located(entry: Any) -> Any:
        if isinstance(entry, str):
            return beside(key, entry)
        files = {name: getattr(entry, name, None) for name in ("file", "phase_file")}
        return entry.model_copy(update={k: beside(key, each) for k, each in files.items() if each})

    return tuple(map(located, entries))


def _own_beside(beside: Beside, prefix: str, settings: Any) -> dict[str, Any]:
    """The keys that name a user's spectra, simulators and code."""
    update: dict[str, Any] = {}
    for key in (
        "target",
        "overlays",
        "evaluator",
        "verifier",
        "function",
        "objective",
        "optimiser",
    ):
        if isinstance(value := getattr(settings, key, None), tuple):
            update[key] = _files_beside(beside, prefix + key, value)
        elif isinstance(value, Outside):
            update[key] = value.beside(beside, prefix + key)
        elif isinstance(value, str):
            update[key] = code_beside(beside, prefix + key, value)
    return update


class DesignStudy(Study):
    """Of cells that the solver verifies. These two keys are not stored, so they may change."""

    verifier: Annotated[Verifier | None, Field(exclude=True)] = None
    """Your own simulator, for a second opinion on each reported design."""
    overlays: Annotated[Overlays, OneOrMore, Field(exclude=True)] = ()
    """Spectra that the report draws over the best design's."""

    def _paths(self: Any, beside: Beside) -> dict[str, Any]:
        return _search_beside(beside, self.search) | _own_beside(beside, "", self)


class _CellStudy(DesignStudy):
    budgets: ClassVar[tuple[str, ...]] = (
        "search.generations",
        "search.iterations",
        "learning.rounds",
    )

    @model_validator(mode="after")
    def _has_slopes(self: Any) -> Any:
        if self.is_simulated and self.search.optimiser == "adam":
            raise self.fault(
                "search",
                "a simulator gives adam no gradient; choose another, as in "
                "{optimiser: ga, population: 20, generations: 10}",
            )
        return self

    def rounds_kept(self: Any, outgrown: Any) -> int:
        return int((self.search, self.learning) == (outgrown.search, outgrown.learning))


def _design_rounds_kept(study: Any, outgrown: Any) -> int:
    """Candidates and polishes, and if those are as many as before, all but the assessment."""
    kept = 1 + outgrown.polish.rounds
    if study.polish == outgrown.polish:
        kept += bool(study.polish.rounds) + outgrown.full_wave.rounds * (study.cell_count > 1)
    return kept


class PairStudy(PairSettings, _CellStudy):
    budgets = (*_CellStudy.budgets, "polish.rounds", "full_wave.rounds")

    search: PairSearch = SearchSettings()

    def rounds_kept(self, outgrown: Any) -> int:
        return super().rounds_kept(outgrown) * _design_rounds_kept(self, outgrown)


class StackStudy(StackSettings, DesignStudy):
    budgets = ("search.evaluations", "polish.rounds", "full_wave.rounds")

    problem: Annotated[Literal["stack"], AnyCase] = "stack"
    search: PlainSearch = PlainSearch()

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return (*(f"{PREDICTED}-films-{count}" for count in sorted(set(self.films))), VERIFIED)

    def rounds_kept(self, outgrown: Any) -> int:
        return (self.search == outgrown.search) * _design_rounds_kept(self, outgrown)


class CodingStudy(CodingSettings, Study):
    budgets = ("search.evaluations",)

    problem: Annotated[Literal["coding"], AnyCase] = "coding"
    search: PlainSearch = PlainSearch(evaluations=25_600)

    def _paths(self, beside: Beside) -> dict[str, Any]:
        return {"pair": beside("pair", self.pair), **_search_beside(beside, self.search)}


class InverseStudy(InverseSettings, _CellStudy):
    budgets = (*_CellStudy.budgets, "polish.flips", "polish.steps")

    problem: Annotated[Literal["inverse"], AnyCase] = "inverse"
    search: InverseSearch = GradientSettings()


class TuningStudy(TuningSettings, Study):
    job_source, budgets = "training", ("trials",)

    problem: Annotated[Literal["tune"], AnyCase] = "tune"

    def _paths(self, beside: Beside) -> dict[str, Any]:
        return {"recipe": beside("recipe", self.recipe)}

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return (TRAINED,)

    def rounds_kept(self, outgrown: Any) -> int:
        return 2 if self.sampler == "grid" else -(-outgrown.trials // self.at_once)


class ComparisonStudy(ComparisonSettings, Study):
    budgets = ("budget.evaluations", "budget.seconds", "seeds")

    problem: Annotated[Literal["compare"], AnyCase] = "compare"

    def _paths(self, beside: Beside) -> dict[str, Any]:
        def located(key: str, entry: Any) -> Any:
            return entry.model_copy(update=_own_beside(beside, f"{key}.", entry))

        return {
            key: tuple(located(f"{key}.{k}", each) for k, each in enumerate(getattr(self, key)))
            for key in ("problems", "optimisers")
        }

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.problems)


class UncertaintyStudy(UncertaintySettings, Study):
    budgets = ("solver_shapes",)

    problem: Annotated[Literal["uncertainty"], AnyCase] = "uncertainty"

    def _paths(self, beside: Beside) -> dict[str, Any]:
        return {"model": beside("model", self.model)}

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return (VERIFIED,)

    def rounds_kept(self, outgrown: Any) -> int:
        return 1


class WorstCaseStudy(WorstCaseSettings, Study):
    budgets = ("search.evaluations", "candidates")

    problem: Annotated[Literal["worst_case"], AnyCase] = "worst_case"
    search: ShapeSearch = ShapeSearch()

    def _paths(self, beside: Beside) -> dict[str, Any]:
        return {"model": beside("model", self.model), **_search_beside(beside, self.search)}

    @property
    def trial_kinds(self) -> tuple[str, ...]:
        return (*(f"{PREDICTED}-{aim}" for aim in AIMS), VERIFIED)


KINDS: dict[str, type[Study]] = {
    "pair": PairStudy,
    "stack": StackStudy,
    "coding": CodingStudy,
    "inverse": InverseStudy,
    "tune": TuningStudy,
    "compare": ComparisonStudy,
    "uncertainty": UncertaintyStudy,
    "worst_case": WorstCaseStudy,
}
IMPLIED = {
    "target": "inverse",
    "max_thickness_mm": "stack",
    "pair": "coding",
    "space": "tune",
    "optimisers": "compare",
    "problems": "compare",
    "sector": "worst_case",
    "shapes": "uncertainty",
    "solver_shapes": "uncertainty",
}


def bundled_studies() -> dict[str, str]:
    """Each bundled file's name and the summary in its first line, the one to start with first."""
    paths = sorted(bundled("studies").glob("*.yaml"), key=_listing_order)
    return {
        path.name: path.read_text(encoding="utf-8").splitlines()[0].lstrip("# ") for path in paths
    }


def _listing_order(path: Path) -> tuple[bool, bool, str]:
    return path.stem != "rcs_pair", path.stem.startswith("ablate"), path.stem


def bundled_study(name: str) -> Path:
    file = name.removesuffix(".yaml") + ".yaml"
    if file not in bundled_studies():
        hint = did_you_mean(Path(file).stem, [Path(each).stem for each in bundled_studies()])
        raise InputError(f"{name}: no such file or bundled study; {hint}")
    return bundled("studies") / file


def study_schema() -> str:
    """JSON Schema, with which an editor completes and checks a study file."""
    return (bundled("studies") / SCHEMA_FILE).read_text(encoding="utf-8")


def copy_bundled_study(name: str, out: Path | None = None) -> Path:
    """Write an editable copy of a bundled study, and beside it the schema that it names.

    Where ``study.schema.json`` is the user's own, the schema is ``meta-opt.schema.json``.

    Args:
        name: The bundled study's.
        out: The file to write. By default, one of that name in the current folder.

    Returns:
        The copy's path.

    Raises:
        InputError: If there is no such study, or `out` is a file of the user's or has been edited.
    """
    source, schema = bundled_study(name), study_schema().encode()
    out = out or Path(source.name)
    schema_file = out.parent / SCHEMA_FILE
    if not (schema_file.is_file() and schema_file.read_bytes() == schema):
        try:
            check_replaceable(schema_file)
        except InputError:
            schema_file = out.parent / _OTHER_SCHEMA_FILE
    write_bytes(out, source.read_bytes().replace(SCHEMA_FILE.encode(), schema_file.name.encode()))
    write_bytes(schema_file, schema)
    return out
