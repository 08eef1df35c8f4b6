"""A batch of layouts with a manifest, to simulate elsewhere and then import."""

from pathlib import Path

from meta_opt.datasets.importing import STACK_FILE
from meta_opt.datasets.manifest import MANIFEST_FILE, MAX_ROWS
from meta_opt.datasets.recipe import DatasetRecipe
from meta_opt.datasets.samples import CHUNK, TRAINING, draw_chunk
from meta_opt.errors import InputError
from meta_opt.files import is_own, output_folder, remove_own, sole_writer, write_text
from meta_opt.formats.gds import write_gds
from meta_opt.formats.tables import table_csv
from meta_opt.progress import Progress, quietly


def export_batch(
    recipe: DatasetRecipe, count: int, out: Path | str, progress: Progress = quietly
) -> Path:
    """The cells that `generate_dataset` would solve, into the folder `out`. Returns the manifest.

    They replace an earlier batch there. Raises `InputError` if the folder holds anything else,
    since a spectrum that stayed would be paired with another cell.
    """
    out, rows = Path(out), []
    if not 1 <= count <= MAX_ROWS:
        raise InputError(f"the count must be from 1 to {MAX_ROWS:,}, got {count}")
    with output_folder(out):
        _earlier_batch(out)  # a refusal leaves no lock file behind
    with sole_writer(out):
        remove_own(*_earlier_batch(out))
        for number in range(count):
            if number % CHUNK == 0:
                drawn = draw_chunk(recipe, TRAINING, number // CHUNK)
            name, (code, film) = (
                f"cell_{number + 1:06d}",
                (each[number % CHUNK] for each in drawn[:2]),
            )
            write_gds(out / f"{name}.gds", recipe.symmetry.cell_of(code), recipe.stack.period_mm)
            rows.append(
                {"pattern": f"{name}.gds", "spectrum": f"{name}.s1p", "sheet_ohms": f"{film:.4g}"}
            )
            progress("Writing layouts", number + 1, count)
        write_text(out / STACK_FILE, recipe.stack.to_yaml())
        write_text(out / MANIFEST_FILE, table_csv(rows))
    return out / MANIFEST_FILE


def _earlier_batch(out: Path) -> list[Path]:
    files = sorted(out.glob("[!.]*"))
    for each in files:
        is_of_a_batch = each.name in (STACK_FILE, MANIFEST_FILE) or each.match("cell_*.gds")
        if not (is_of_a_batch and is_own(each)):
            raise InputError(f"{out} is not empty: {each.name} is yours; use another --out")
    return files
