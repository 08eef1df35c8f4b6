"""optuna-dashboard's notes, which meta-opt and its user both write in.

The dashboard keeps a note in the study's system attributes: a version, and the text in parts.
"""

import itertools
import re
from collections.abc import MutableMapping
from typing import Any

_PART = 2045
_PICTURE = re.compile(r"!\[design\.png\]\(/artifacts/[0-9a-f/-]+\)")
_VERSION_KEY = re.compile(r"dashboard:(\d+):note_ver")


class Notes:
    """A view of a study's system attributes. A `trial_id` of None means the study's own note."""

    def __init__(self, attributes: MutableMapping[str, Any]) -> None:
        self._attributes = attributes

    def trial_ids(self) -> list[int]:
        """Of the trials that have a note, even if they have been deleted."""
        return [int(found[1]) for found in map(_VERSION_KEY.fullmatch, self._attributes) if found]

    def _part_keys(self, trial_id: int | None) -> list[str]:
        keys = (f"{_prefix(trial_id)}note_str:{k}" for k in itertools.count())
        return list(itertools.takewhile(self._attributes.__contains__, keys))

    def _text(self, trial_id: int | None) -> str:
        return "".join(self._attributes[key] for key in self._part_keys(trial_id))

    def users_text(self, trial_id: int | None, ours: str | None) -> str:
        """The note without `ours`, which we last wrote in it; None if formats 1 to 5 wrote it."""
        text = self._text(trial_id)
        if ours is None:
            return _PICTURE.sub("", text, count=1).strip()
        if ours in text:
            return text.replace(ours, "", 1).strip()
        lines = text.splitlines()
        for line in filter(None, ours.splitlines()):
            if line in lines:
                lines.remove(line)
        return "\n".join(lines).strip()

    def write(self, trial_id: int | None, *paragraphs: str) -> None:
        """A new version makes the dashboard refuse an edit that began on the old text."""
        text, prefix = "\n\n".join(filter(None, paragraphs)), _prefix(trial_id)
        if text == self._text(trial_id):
            return
        version = int(self._attributes.get(f"{prefix}note_ver", 0)) + 1
        self.remove(trial_id)
        self._attributes[f"{prefix}note_ver"] = version
        for k, start in enumerate(range(0, len(text), _PART)):
            self._attributes[f"{prefix}note_str:{k}"] = text[start : start + _PART]

    def remove(self, trial_id: int | None) -> None:
        for key in (*self._part_keys(trial_id), f"{_prefix(trial_id)}note_ver"):
            self._attributes.pop(key, None)


def _prefix(trial_id: int | None) -> str:
    return "dashboard:" if trial_id is None else f"dashboard:{trial_id}:"
