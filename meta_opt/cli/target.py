"""`meta-opt target`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from meta_opt.cli.console import Overrides, group, notice
from meta_opt.errors import InputError

app = group("Solve a curved sheet, or mesh one.")


@app.command()
def solve(
    mesh: Annotated[Path, typer.Argument(metavar="MESH.obj", help="The surface.")],
    mhz: Annotated[float, typer.Option(help="The frequency.")],
    sheet_ohms: Annotated[
        str | None,
        typer.Option(metavar="OHMS", help="A film, such as 100 or 30+40j. Metal by default."),
    ] = None,
    thickness_mm: Annotated[float | None, typer.Option(help="Of a thin dielectric.")] = None,
    eps_r: Annotated[float | None, typer.Option(help="Of that dielectric.")] = None,
    tan_delta: Annotated[float | None, typer.Option(help="Of that dielectric.")] = None,
    materials: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By usemtl name; MESH.materials.yaml by default."),
    ] = None,
    incidence: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="THETA PHI", help="Where the wave comes from; 0 0 by default."),
    ] = None,
    monostatic: Annotated[
        bool, typer.Option("--monostatic", help="Light it from each direction in turn.")
    ] = False,
    theta: Annotated[
        str, typer.Option(metavar="DEGREES", help="A list, or START:STOP:COUNT.")
    ] = "0:180:181",
    phi: Annotated[str, typer.Option(metavar="DEGREES", help="Likewise.")] = "0,90",
    unit: Annotated[
        Literal["m", "cm", "mm", "in"],
        typer.Option(case_sensitive=False, help="Of the mesh's coordinates."),
    ] = "m",
) -> None:
    """Print a target's RCS against angle as CSV, from the full-wave solver."""
    from meta_opt.formats.obj import read_obj
    from meta_opt.formats.targets import materials_for, rcs_csv
    from meta_opt.geometry.materials import one_material
    from meta_opt.solvers.surface.directions import checked_directions, on_cuts, parse_angles

    if monostatic and incidence:
        raise InputError("--monostatic takes no --incidence; --theta and --phi give the directions")
    directions = checked_directions(
        on_cuts(parse_angles("--phi", phi), parse_angles("--theta", theta))
    )
    lit_from = checked_directions(incidence or (0, 0))
    given = one_material(sheet_ohms, thickness_mm=thickness_mm, eps_r=eps_r, tan_delta=tan_delta)
    surface = read_obj(mesh, unit)
    made_of = materials_for(mesh, surface, given, materials)
    from meta_opt.solvers.surface.sheet import SheetSolver

    solver = SheetSolver(surface, mhz * 1e6, made_of)
    notice(f"Solving {solver.unknowns:,} unknowns, in {solver.memory_bytes / 1e9:.2g} GB of memory")
    if monostatic:
        field = solver.monostatic(directions)
    else:
        field = solver.solve(lit_from).far_field(directions)
    print(rcs_csv(directions, field), end="")


@app.command("mesh")
def write_mesh(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="A sheet's recipe file, or its model's name.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.obj", help="The mesh to write.")],
    shape: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The heights. Without it, flat.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Write one shape of a flexible sheet as OBJ, with its materials."""
    from meta_opt.formats.targets import materials_beside, read_shape, write_target
    from meta_opt.networks.sheets.recipe import SheetRecipe

    if out.suffix.lower() != ".obj":
        raise InputError(f"{out}: the mesh's name must end in .obj")
    sheet = SheetRecipe.find(recipe, overrides or ()).dataset.sheet
    bendable = sheet.meshed()
    mesh = bendable.bent(read_shape(shape, sheet.surface)) if shape else bendable.flat
    write_target(out, mesh, sheet.materials)
    notice(f"Wrote {out} and {materials_beside(out)}: {len(mesh.triangles):,} triangles")
