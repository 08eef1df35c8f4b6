"""The file of a model or a checkpoint. `docs/formats.md` describes it."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from meta_opt.errors import InputError
from meta_opt.files import check_format, replacing
from meta_opt.geometry.symmetry import P4M
from meta_opt.networks.recipe import WEIGHTS_FILE, BaseRecipe, Recipe, model_folder
from meta_opt.networks.sheets.recipe import SheetRecipe

FORMAT_VERSION, SHEET_FORMAT_VERSION = 4, 1
_P4M_FORMAT_VERSION = 3  # models of p4m cells keep it, so that earlier releases read them
_SHEET_FORMAT = "meta-opt sheet model"

Tensors = dict[str, torch.Tensor]


def write_tensors(path: Path, recipe: BaseRecipe, tensors: Tensors) -> None:
    metadata = {"format_version": str(FORMAT_VERSION), "recipe": recipe.model_dump_json()}
    if isinstance(recipe, SheetRecipe):
        metadata |= {"format": _SHEET_FORMAT, "format_version": str(SHEET_FORMAT_VERSION)}
    elif isinstance(recipe, Recipe) and recipe.dataset.symmetry == P4M:
        metadata["format_version"] = str(_P4M_FORMAT_VERSION)
    with replacing(path) as scratch:
        scratch.write_bytes(
            save({key: value.cpu().contiguous() for key, value in tensors.items()}, metadata)
        )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any, int]]:
    """The file, its recipe and its format's version."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            is_sheet = metadata.get("format") == _SHEET_FORMAT
            latest = SHEET_FORMAT_VERSION if is_sheet else FORMAT_VERSION
            version = check_format(path, metadata["format_version"], latest)
            recipe = (SheetRecipe if is_sheet else Recipe).model_validate_json(metadata["recipe"])
            yield file, recipe, version
    except SafetensorError, KeyError, ValidationError:
        raise InputError(f"{path}: not a meta-opt model, or a damaged one") from None


def stored_recipe(path: Path) -> Any:
    with _opened(path) as (_, recipe, _):
        return recipe


def read_tensors(path: Path) -> tuple[Any, Tensors]:
    with _opened(path) as (file, recipe, version):
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    is_old = version == 1 and isinstance(recipe, Recipe)
    return recipe, _from_format_1(tensors) if is_old else tensors


def _from_format_1(tensors: Tensors) -> Tensors:
    """It has one predictor, and its checkpoints count epochs without keeping their errors."""
    if "epochs" in tensors:
        tensors["curve"] = torch.full((int(tensors.pop("epochs")), 2), torch.nan)

    def renamed(key: str) -> str:
        key = key.replace("circuit.4.", "head.").replace("circuit.", "dense.")
        return re.sub(r"^predictor\.", "predictors.0.", key)

    return {renamed(key): value for key, value in tensors.items()}


def weights_file(name: Path | str) -> Path:
    path = model_folder(name) / WEIGHTS_FILE
    if not path.is_file():
        raise InputError(f"{name}: not trained yet; finish it with meta-opt surrogate train")
    return path


def model_hash(name: Path | str) -> str:
    return hashlib.sha256(weights_file(name).read_bytes()).hexdigest()
