"""Meshes as Wavefront OBJ. ``usemtl`` lines name the materials."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from meta_opt.errors import InputError
from meta_opt.files import read_text, write_text
from meta_opt.formats.numbers import as_number
from meta_opt.geometry.mesh import DESIGNED_GAPS, MAX_TRIANGLES, Mesh, vector_areas

MAX_OBJ_BYTES = 50_000_000
METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "in": 0.0254}

_IGNORED = {"vt", "vn", "vp", "o", "g", "s", "l", "p", "mg", "mtllib", "usemap", "maplib"}
_LONGEST = 1_000_000


def read_obj(path: Path | str, unit: str = "m") -> Mesh:
    """Read a mesh. Polygons are split into triangles, and seams are joined.

    Args:
        path: A Wavefront OBJ file. A line ``# gaps are designed`` keeps hairline gaps open.
        unit: Of its coordinates: ``m``, ``cm``, ``mm`` or ``in``.

    Raises:
        InputError: With the line, for a file that is no polygon mesh or is too large.
    """
    from meta_opt.geometry.seams import join_seams

    path = Path(path)
    if unit not in METRES:
        raise InputError(f"the unit must be one of {', '.join(METRES)}, got {unit!r}")
    vertices: list[list[float]] = []
    fans: list[tuple[int, ...]] = []
    name, names = "", dict[str, int]()
    text = read_text(path, MAX_OBJ_BYTES)
    for place, key, words in _statements(path, text):
        try:
            if key == "v":
                vertices.append(_vertex(words))
            elif key == "f":
                first, *rest = _face(words, len(vertices))
                material = names.setdefault(name, len(names))
                fans += [(first, *side, material, place) for side in pairwise(rest)]
            elif key == "usemtl":
                name = " ".join(words)
            elif vertices and key not in _IGNORED:  # before them, it may be a title
                raise InputError(f"'{key[:20]}' is not part of a polygon mesh")
            if max(len(fans), len(vertices) // 3) > MAX_TRIANGLES:
                raise InputError(f"more than the limit of {MAX_TRIANGLES:,} triangles")
        except InputError as error:
            raise InputError(f"{path}, line {place}: {error}") from None
    if not (fans and vertices):
        raise InputError(f"{path}: needs 'v X Y Z' and 'f A B C' lines, as an OBJ mesh has")
    mesh = _mesh(path, np.array(vertices) * METRES[unit], np.array(fans), tuple(names))
    return join_seams(replace(mesh, has_designed_gaps=DESIGNED_GAPS in text))


def _statements(path: Path, text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each one's first line, keyword and other words. A backslash continues a line."""
    first, words = 0, list[str]()
    for place, line in enumerate(text.splitlines(), start=1):
        first = first if words else place
        line = line.partition("#")[0].rstrip()
        words += re.findall(r"[^\s;]+", line.removesuffix("\\")[: _LONGEST + 1])
        if max(len(line), len(words)) > _LONGEST:
            raise InputError(
                f"{path}, line {first}: longer than the limit of {_LONGEST:,} characters"
            )
        if words and not line.endswith("\\"):
            yield first, words[0].lower(), words[1:]
            words = []


def _vertex(words: list[str]) -> list[float]:
    coordinates = [as_number(each) for each in words[:3]]
    if len(words) < 3 or None in coordinates:
        raise InputError(f"a vertex needs three numbers, found {' '.join(words)[:60]!r}")
    return coordinates  # type: ignore[return-value]


def _face(words: list[str], vertices: int) -> list[int]:
    """From 0. A negative index counts back from the last vertex so far."""
    found = [re.fullmatch(r"(-?[1-9][0-9]{0,8})(/.*)?", each) for each in words]
    indices = [int(each[1]) for each in found if each]
    if len(words) < 3 or len(indices) < len(words):
        raise InputError(
            f"a face needs three or more vertex numbers, from 1; found {' '.join(words)[:60]!r}"
        )
    return [index - 1 if index > 0 else index + vertices for index in indices]


def _mesh(path: Path, vertices: np.ndarray, fans: np.ndarray, names: tuple[str, ...]) -> Mesh:
    triangles, material, line = fans[:, :3], fans[:, 3], fans[:, 4]
    if (is_stray := ((triangles < 0) | (triangles >= len(vertices))).any(axis=1)).any():
        raise InputError(
            f"{path}, line {line[is_stray][0]}: the face names a vertex that is not among the "
            f"file's {len(vertices):,}"
        )
    areas, face = vector_areas(vertices[triangles]), np.unique(line, return_inverse=True)[1]
    whole = np.add.reduceat(areas, np.flatnonzero(np.diff(face, prepend=-1)))[face]
    if (is_folded := (areas * whole).sum(axis=1) < -1e-9 * (whole * whole).sum(axis=1)).any():
        raise InputError(
            f"{path}, line {line[is_folded][0]}: the face is not convex; export it as triangles"
        )
    if not np.linalg.norm(areas, axis=1).any():
        raise InputError(f"{path}: no face has three different corners")
    return Mesh(vertices, triangles, names, material)


def write_obj(path: Path | str, mesh: Mesh) -> None:
    lines = ["# metres", *[DESIGNED_GAPS] * mesh.has_designed_gaps]
    lines += ["v {!r} {!r} {!r}".format(*each) for each in mesh.vertices_m.tolist()]
    for index, name in enumerate(mesh.names):
        lines += [f"usemtl {' '.join(name.split())}"] * bool(name or index)
        faces = mesh.triangles[mesh.material == index] + 1
        lines += ["f {} {} {}".format(*each) for each in faces.tolist()]
    write_text(Path(path), "\n".join(lines) + "\n")
