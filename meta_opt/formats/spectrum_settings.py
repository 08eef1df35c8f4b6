"""How a study file names a spectrum. Importing this loads no reader."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from meta_opt.settings import Label, Number, Settings, Text, Whole, within

GapMm = Annotated[Number, within(-1e5, 1e5, "mm")]


class Reading(Settings):
    trace: Whole | Text | None = None
    """Its number from 1, or words of its name, where the file has several."""
    gap_mm: GapMm = 0.0
    """The air between the file's reference plane and the top of the stack."""
    columns: Text | None = None
    """Such as f_ghz,db,deg, where the file's own header is missing or names no units."""


class SpectrumFile(Reading):
    file: Text
    phase_file: Text | None = None
    """Where the phase was exported on its own."""


class Overlay(SpectrumFile):
    label: Label | None = None
    """For the legend. Without it, the file's name."""


def _spelt_out(entry: Any) -> Any:
    return {"file": entry} if isinstance(entry, str) else entry


OverlayEntry = Annotated[Overlay, BeforeValidator(_spelt_out, str | Overlay)]
MAX_OVERLAYS = 12
Overlays = Annotated[tuple[OverlayEntry, ...], Field(max_length=MAX_OVERLAYS)]
