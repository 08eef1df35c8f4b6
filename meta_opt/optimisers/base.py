"""What the run loop needs from an optimiser."""

from typing import Protocol

import numpy as np


class Optimiser(Protocol):
    """Call `ask`, then `tell`, in turn. Not safe across threads."""

    state: dict[str, np.ndarray]
    """All that changes as it runs. Assigning a saved state resumes it exactly."""

    def ask(self) -> np.ndarray:
        """The next points to evaluate, ``(batch, dim)``."""

    def tell(self, x: np.ndarray, costs: np.ndarray) -> None:
        """Their costs ``(batch, objectives)``: lower is better, and NaN is a failure."""
