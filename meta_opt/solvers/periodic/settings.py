"""What a user chooses about a solve. Importing this loads no solver."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from meta_opt.errors import InputError
from meta_opt.geometry.stack import Gigahertz
from meta_opt.settings import Count, Settings

MAX_FREQUENCIES, MAX_THETA_DEG = 20_001, 85
MAX_ANGLES, MAX_SWEPT_POINTS = 171, 500_000
"""In a sweep of theta: its angles, and those times the frequencies."""

Accuracy = Literal["draft", "standard", "fine"]


class Sweep(Settings):
    """Evenly spaced frequencies, both ends included."""

    start_ghz: Gigahertz = 0.0
    stop_ghz: Gigahertz = 20.0
    count: Annotated[Count, Field(le=MAX_FREQUENCIES)] = 81

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.start_ghz > self.stop_ghz:
            raise ValueError("the start must not be above the stop")
        if (self.start_ghz == self.stop_ghz) != (self.count == 1):
            raise ValueError("the count must be 1 for one frequency, and 2 or more for a band")
        return self

    @classmethod
    def parse(cls, text: str) -> Self:
        """From ``START:STOP:COUNT``, or one frequency, in GHz."""
        try:
            start, stop, count = text.split(":") if ":" in text else (text, text, "1")
            return cls.model_validate(
                {"start_ghz": float(start), "stop_ghz": float(stop), "count": int(count)}
            )
        except ValidationError as error:
            first = error.errors()[0]
            problem = " ".join(
                [
                    *map(str, first["loc"]),
                    first["msg"].removeprefix("Value error, ").replace("Input should", "must"),
                ]
            )
        except ValueError:
            problem = "expected START:STOP:COUNT in GHz, such as 6:18:49, or one frequency"
        raise InputError(f"--ghz {text}: {problem}")

    @property
    def freq_hz(self) -> np.ndarray:
        return np.linspace(self.start_ghz, self.stop_ghz, self.count) * 1e9


def parse_thetas(text: str, frequencies: int = 1) -> list[float]:
    """The angles of incidence that ``--theta`` gives.

    Args:
        text: ``START:STOP:COUNT`` with both ends included, or one angle, in degrees.
        frequencies: How many are to be solved at each angle.

    Returns:
        The angles, rising.

    Raises:
        InputError: For other text, or a sweep past the limits.
    """
    try:
        first, last, number = text.split(":") if ":" in text else (text, text, "1")
        start, stop, count = float(first), float(last), int(number)
    except ValueError:
        problem = "expected START:STOP:COUNT in degrees, such as 0:60:7, or one angle"
    else:
        if not (0 <= start <= MAX_THETA_DEG and 0 <= stop <= MAX_THETA_DEG):
            problem = f"theta must be from 0 to {MAX_THETA_DEG} degrees"
        elif start > stop:
            problem = "the start must not be above the stop"
        elif not 1 <= count <= MAX_ANGLES or (start == stop) != (count == 1):
            problem = f"the count must be 1 for one angle, and 2 to {MAX_ANGLES} for a sweep"
        elif count * frequencies > MAX_SWEPT_POINTS:
            problem = f"angles times frequencies may be {MAX_SWEPT_POINTS:,} at most"
        elif stop - start < 1e-3 * (count - 1):
            problem = "the step must be 0.001 degrees or more"
        else:
            return np.linspace(start, stop, count).tolist()
    raise InputError(f"--theta {text}: {problem}")
