"""The study file, and the bundled ones. Importing this loads no solver."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator

from meta_opt.errors import InputError
from meta_opt.files import bundled
from meta_opt.optimisers.settings import SearchSettings
from meta_opt.problems.pair_settings import PairSettings
from meta_opt.settings import AnyCase, Seed


def _is_plain(name: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise ValueError("must be up to 100 letters, digits, spaces, '_', '.' and '-'")
    return name


class Study(PairSettings):
    name: Annotated[str, AfterValidator(_is_plain)] = "study"
    """Names the Optuna studies and the default output folder. A file's own name, unless given."""
    problem: Annotated[Literal["pair"], AnyCase] = "pair"
    seed: Seed = 0
    search: SearchSettings = SearchSettings()

    @classmethod
    def find(cls, file: Path | str, overrides: Sequence[str] = ()) -> Self:
        """From a file; a bare name that is no file here means the bundled study of that name."""
        path = Path(file)
        if not path.is_file() and path.name == str(file):
            path = bundled_study(str(file))
        study = cls.load(path, overrides)
        if "name" in study.model_fields_set:
            return study
        return study.model_copy(update={"name": re.sub(r"[^\w -]|^\W", "_", path.stem)[:100]})

    @property
    def default_folder(self) -> Path:
        return Path("runs", self.name)


def bundled_studies() -> dict[str, str]:
    """Each bundled file's name, and the summary in its first line."""
    return {
        path.name: path.read_text(encoding="utf-8").splitlines()[0].lstrip("# ")
        for path in sorted(bundled("studies").glob("*.yaml"))
    }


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
