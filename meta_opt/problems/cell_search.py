"""Some cells as a problem for any optimiser, by latents or pixels, on a surrogate or the solver."""

import contextlib
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from meta_opt.errors import ConvergenceError, InputError
from meta_opt.networks.model import Surrogate
from meta_opt.problems.cell_scoring import SurrogateScorer
from meta_opt.problems.cell_settings import ModelSettings
from meta_opt.problems.objectives.for_search import CellObjectives
from meta_opt.problems.refinement.solving import solve_vectors
from meta_opt.problems.searchable import SearchProblem, Verification
from meta_opt.problems.spaces.cells import Latents, Pixels, check_decodes, recoded
from meta_opt.problems.specs import Approach

if TYPE_CHECKING:
    from meta_opt.problems.external.simulator import Simulator


class CellSearch(SearchProblem):
    """A search for cells and their film. `cell_problem` makes one from a comparison's keys.

    A network knows only Γ at normal incidence along x, which stands in for every other wave. The
    solver, as the evaluator and in `verify`, solves each wave that the criteria name.

    Args:
        wanted: The objectives and constraints.
        settings: The stack, the films and the feature rule.
        model: Decodes latents, and answers the search unless the solver does.
        approach: What is varied, and what answers the search.
        verifier: A user's simulator, which verifies designs in the solver's place.

    Raises:
        InputError: If the model cannot draw such cells, or must score some that it cannot read.
    """

    def __init__(
        self,
        wanted: CellObjectives,
        settings: ModelSettings,
        model: Surrogate,
        approach: Approach,
        verifier: Simulator | None = None,
    ) -> None:
        self._wanted, self._stack, self._verifier = wanted, settings.stack, verifier
        self.objectives, self.constraints = wanted.objectives, wanted.constraints
        self.source = "solver" if approach.evaluated_by == "solver" else "surrogate"
        self._variables: Latents | Pixels
        if approach.space == "latent":
            check_decodes(settings, model.symmetry)
            self._variables = Latents(settings, model, wanted.cells, {})
        else:
            if self.source == "surrogate":
                _check_readable(approach.pixels, wanted, model)
            self._variables = Pixels(settings, approach.pixels, wanted.cells, wanted.symmetry)
        self.space, self.cells = self._variables.space, wanted.cells
        self.source = "function" if model.is_costly else self.source
        is_guided = approach.evaluated_by == "guide"
        self._scorer = SurrogateScorer(
            self._variables, model, wanted.search.freq_hz, settings.caution, is_guided
        )

    def has(self, method: str) -> bool:
        is_smooth = isinstance(self._variables, Latents) and self.source == "surrogate"
        return method != "gradient" or (is_smooth and len(self.objectives) == 1)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._variables.sample(count, rng)

    def warm_up(self) -> None:
        if self.source == "function":
            return
        x = self.sample(1, np.random.default_rng(0))
        with contextlib.suppress(ConvergenceError):
            self.evaluate(x)
            if not self._verifier:
                self.verify(x)
        if self.has("gradient"):
            self.gradient(x)

    def decode(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The repaired codes ``(batch, cells, n, n)`` of the problem's symmetry, and the films."""
        codes, films = self._variables.decode(x)
        return recoded(codes, self._variables.symmetry, self._wanted.symmetry), films

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        if self.source != "solver":
            return self._scorer.values(x, self._values)
        codes, films = self.decode(x)
        vectors = torch.tensor(np.array(list(map(self._draft, codes, films, strict=True))))
        no_uncertainty = torch.zeros(vectors.shape[:2], dtype=torch.float64)
        return self._wanted.searched(vectors, no_uncertainty).double().numpy()

    def predicted(self, x: np.ndarray, values: np.ndarray) -> np.ndarray:
        if self.source != "surrogate":
            return values
        return self._scorer.values(x, lambda x, gamma, spread: self._values(x, gamma, 0 * spread))

    def _values(
        self, x: np.ndarray, gamma: torch.Tensor, uncertainty: torch.Tensor
    ) -> torch.Tensor:
        return self._wanted.searched(self._wanted.from_normal(gamma), uncertainty)

    def gradient(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """On the surrogate, the value is the binary pattern's, and the slope only a direction."""
        if not self.has("gradient"):
            raise InputError("a gradient needs one objective, latents and a network")
        return self._scorer.gradient(x, self._values, self._followed)

    def _followed(self, values: torch.Tensor) -> torch.Tensor:
        """The objective or, where constraints are broken, their excess in the objective's sense."""
        if not self.constraints:
            return values[:, 0]
        excess = values[:, 1:].clamp(min=0).sum(dim=1)
        sign = -1 if self.objectives[0].maximise else 1
        return torch.where(excess > 0, sign * excess, values[:, 0])

    def verify(self, x: np.ndarray) -> Verification:
        """The solver at standard accuracy, or the user's verifier, on the binary patterns."""
        (codes, films), freq_hz = self.decode(x), self._wanted.spectrum_hz
        vectors = np.array(list(map(self._verified, codes, films, strict=True)))
        values = self._wanted.verified(torch.tensor(vectors)).numpy()
        values[np.isnan(vectors).any(axis=(1, 2))] = np.nan
        designs: dict[str, Any] = {"codes": codes, "sheet_ohms": films}
        designs |= {"gamma": vectors[..., : len(freq_hz)], "freq_hz": np.tile(freq_hz, (len(x), 1))}
        return Verification(values, designs)

    def _draft(self, codes: np.ndarray, film: float) -> np.ndarray:
        wanted, stack = self._wanted, self._stack.with_film(film)
        vectors, failure = solve_vectors(codes, stack, wanted.search, wanted.symmetry, "draft")
        if failure:
            raise ConvergenceError(failure)
        return vectors

    def _verified(self, codes: np.ndarray, film: float) -> np.ndarray:
        sampling, symmetry = self._wanted.verification, self._wanted.symmetry
        stack = self._stack.with_film(film)
        if not self._verifier:
            return solve_vectors(codes, stack, sampling, symmetry, "standard")[0]
        cells = [(each, stack) for each in symmetry.cell_of(codes)]
        return self._verifier.solve(cells, sampling.freq_hz)


def _check_readable(pixels: int, wanted: CellObjectives, model: Surrogate) -> None:
    half_side = model.symmetry.cell_pixels(model.pixels) // 2
    if half_side % pixels:
        raise InputError(f"pixels: must divide the model's {half_side}")
    if not wanted.symmetry.includes(model.symmetry):
        raise InputError(
            f"the model reads only {model.symmetry.name} cells; for pixels of the symmetry "
            f"{wanted.symmetry.name}, use evaluator: solver"
        )
