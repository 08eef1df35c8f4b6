"""The study file, and the bundled ones. Importing this loads no solver."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator

from meta_opt.errors import InputError
from meta_opt.files import bundled
from meta_opt.optimisers.settings import GradientSettings, SearchSettings
from meta_opt.problems.inverse_settings import InverseSettings
from meta_opt.problems.pair_settings import PairSettings
from meta_opt.problems.tuning_settings import TuningSettings
from meta_opt.settings import AnyCase, Seed, Settings

PREDICTED, VERIFIED, TRAINED = "predicted", "verified", "trained"
"""The kinds of trial. Each has its own Optuna study, so that no plot mixes them."""


def _is_plain(name: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise ValueError("must be up to 100 letters, digits, spaces, '_', '.' and '-'")
    return name


class Study(Settings):
    """What every study file has. Reading one gives the subclass that its `problem` names."""

    trial_kinds: ClassVar[tuple[str, ...]] = (PREDICTED, VERIFIED)
    """The last is that of the rounds' jobs."""
    job_source: ClassVar[str] = "solver"

    name: Annotated[str, AfterValidator(_is_plain)] = "study"
    """Names the Optuna studies and the default output folder. A file's own name, unless given."""
    problem: Annotated[Literal["pair", "inverse", "tune"], AnyCase] = "pair"
    seed: Seed = 0

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> "Study":
        given = {str(key).lower(): value for key, value in data.items()}
        implied = "inverse" if "target" in given else "tune" if "space" in given else "pair"
        problem = Study.model_validate({"problem": given.get("problem", implied)}).problem
        kinds = {"pair": PairStudy, "inverse": InverseStudy, "tune": TuningStudy}
        return kinds[problem].model_validate(data)  # type: ignore[attr-defined]

    @classmethod
    def find(cls, file: Path | str, overrides: Sequence[str] = ()) -> "Study":
        """From a file; a bare name that is no file here means the bundled study of that name."""
        path = Path(file)
        is_bundled = not path.is_file() and path.name == str(file)
        path = bundled_study(str(file)) if is_bundled else path
        study, update = cls.load(path, overrides), dict[str, Any]()
        if "name" not in study.model_fields_set:
            update["name"] = re.sub(r"[^\w -]|^\W", "_", path.stem)[:100]

        def beside(key: str, name: str) -> str:
            """A path written in the file means the one next to it, if there is one."""
            is_typed = any(each.strip().lower().startswith(key) for each in overrides)
            near = path.parent / name
            return near.as_posix() if not (is_bundled or is_typed) and near.exists() else name

        if isinstance(study, InverseStudy) and not study.bands:
            update["target"] = tuple(beside("target", str(each)) for each in study.target)
        if isinstance(study, TuningStudy):
            update["recipe"] = beside("recipe", study.recipe)
        return study.model_copy(update=update)

    @property
    def default_folder(self) -> Path:
        return Path("runs", self.name)


class PairStudy(PairSettings, Study):
    search: SearchSettings = SearchSettings()


class InverseStudy(InverseSettings, Study):
    problem: Annotated[Literal["inverse"], AnyCase] = "inverse"
    search: GradientSettings = GradientSettings()


class TuningStudy(TuningSettings, Study):
    trial_kinds: ClassVar[tuple[str, ...]] = (TRAINED,)
    job_source: ClassVar[str] = "training"

    problem: Annotated[Literal["tune"], AnyCase] = "tune"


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
        raise InputError(
            f"{name}: no such file; the bundled studies are: {', '.join(bundled_studies())}"
        )
    return bundled("studies") / file


def copy_bundled_study(name: str, out: Path | None = None) -> Path:
    """Write an editable copy, never over an existing file."""
    source = bundled_study(name)
    out = out or Path(source.name)
    with out.open("xb") as file:
        file.write(source.read_bytes())
    return out
