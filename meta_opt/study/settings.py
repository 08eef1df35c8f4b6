"""What every study file has, whatever its kind. Importing this loads no solver."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import AfterValidator

from meta_opt.errors import InputError
from meta_opt.files import is_file
from meta_opt.settings import Seed, Settings, lowered, refuse_changes
from meta_opt.study.bundled import bundled_study
from meta_opt.study.kinds import DEFAULT_KIND, KINDS, implied_kind, settings_of
from meta_opt.study.paths import Beside

if TYPE_CHECKING:
    from meta_opt.formats.spectrum_settings import Overlay

PREDICTED, VERIFIED = "predicted", "verified"
"""The kinds of trial. Each has its own Optuna study, so that no plot mixes them."""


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


def _is_a_kind(name: str) -> str:
    if name.strip().lower() not in KINDS:
        raise ValueError(f"must be {', '.join(map(repr, KINDS))}")
    return name.strip().lower()


class Study(Settings):
    """What to design or compare, as in ``Study(band_ghz=(8, 12), stack=Stack(...))``.

    A study is frozen. `find` reads one from a file, `replace` gives a changed copy, and `run_study`
    runs it. Its class is that of its kind, which `problem` names or the other keys imply.

    Args:
        keys: Those of a study file, which ``docs/study-files.md`` lists. A section is a dict.

    Raises:
        InputError: Naming the first key that is unknown, missing or has a wrong value.
    """

    job_source: ClassVar[str] = "solver"
    budgets: ClassVar[tuple[str, ...]] = ()
    """The keys that may be raised to continue a stored study."""
    outputs: ClassVar[tuple[str, ...]] = ()
    """The files and folders that it writes beside the report, the summary and the designs."""
    is_shareable: ClassVar[bool] = False
    """Whether several processes may run it together, on a database that has locks."""

    name: Annotated[str, AfterValidator(_is_plain)] = "study"
    """Names the Optuna studies and the default output folder. A file's own name, unless given."""
    problem: Annotated[str, AfterValidator(_is_a_kind)] = DEFAULT_KIND
    """The kind of study. Without it, other keys may imply one."""
    seed: Seed = 0

    if TYPE_CHECKING:  # which keys there are depends on the kind

        def __init__(self, **keys: Any) -> None: ...

    @classmethod
    def _validated(cls, data: Mapping[str, Any]) -> Study:
        if cls is not Study:
            return cls.model_validate(data)
        given = lowered(data)
        problem = Study.model_validate(
            {"problem": given.get("problem", implied_kind(given))}
        ).problem
        return settings_of(problem).model_validate(data)

    @classmethod
    def find(cls, file: Path | str, overrides: Sequence[str] = ()) -> Study:
        """Read a study of any kind. Paths in the file mean the files next to it.

        Args:
            file: A study file. A bare name that is no file here means the bundled study.
            overrides: Changes as ``--set`` takes them. In a program, `replace` is easier.

        Returns:
            The study.

        Raises:
            InputError: If there is no such study, or naming the line that cannot be used.
            OSError: If the file cannot be read.
        """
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

    @property
    def result_noun(self) -> str:
        """What `study export --trial` numbers."""
        return f"{self.trial_kinds[-1]} trial"

    def as_stored(self) -> Study:
        """Itself as a stored study: each key that its release lacked has the value implied then."""
        return self

    def as_begun(self, stored: Study, folder: Path) -> Study:
        """Itself, with any default that has changed since `stored` began in `folder` as it was."""
        return self

    def add_overlays(self, folder: Path, overlays: Sequence[Overlay]) -> None:
        """Keep users' spectra in its folder, for the report to draw."""
        raise InputError("overlays are for a study that designs cells")

    def refuse_unless_grown(self, stored: Study, message: str) -> None:
        refuse_changes(stored, self, message, self.budgets)

    def rounds_kept(self, outgrown: Any) -> int:
        """The leading rounds of jobs that stay valid when the budget is raised from `outgrown`."""
        return 0
