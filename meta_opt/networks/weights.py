"""The file of a model or a checkpoint. `docs/formats.md` describes it."""

import hashlib
import re
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from meta_opt.errors import InputError
from meta_opt.files import check_format, replacing
from meta_opt.networks.recipe import WEIGHTS_FILE, Recipe, model_folder

FORMAT_VERSION = 2

Tensors = dict[str, torch.Tensor]


def write_tensors(path: Path, recipe: Recipe, tensors: Tensors) -> None:
    metadata = {"format_version": str(FORMAT_VERSION), "recipe": recipe.model_dump_json()}
    with replacing(path) as scratch:
        scratch.write_bytes(
            save({key: value.cpu().contiguous() for key, value in tensors.items()}, metadata)
        )


def read_tensors(path: Path) -> tuple[Recipe, Tensors]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            version = check_format(path, metadata["format_version"], FORMAT_VERSION)
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            recipe = Recipe.model_validate_json(metadata["recipe"])
    except (SafetensorError, KeyError):
        raise InputError(f"{path}: not a meta-opt model, or a damaged one") from None
    return recipe, _from_format_1(tensors) if version == 1 else tensors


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
