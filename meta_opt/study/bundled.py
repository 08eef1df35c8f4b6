"""The bundled study files, and their schema."""

from pathlib import Path

from meta_opt.errors import InputError, did_you_mean
from meta_opt.files import bundled, check_replaceable, write_bytes

SCHEMA_FILE, _OTHER_SCHEMA_FILE = "study.schema.json", "meta-opt.schema.json"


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
