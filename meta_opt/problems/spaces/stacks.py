"""Stacks that can be bought, as points of a box.

From the lit side down: two free layers; then, for each film, its foil, the laminate that carries
it, and one more free layer. A free layer may be left out.
"""

import numpy as np

from meta_opt.geometry.catalogue import name_of
from meta_opt.geometry.stack import Dielectric, Film, Stack
from meta_opt.problems.base import Space
from meta_opt.problems.spaces.stack_settings import StackSettings

_NONE = "none"
_COVERS = 2
_TRIES = 20


class StackSpace:
    def __init__(self, settings: StackSettings, films: int) -> None:
        self._settings, stocks = settings, settings.materials
        self._sold = {name: np.sort(each.thicknesses_mm) for name, each in stocks.items()}
        carriers = [name for name, each in stocks.items() if each.kind == "laminate"]
        self._slots = [f"cover{k + 1}" for k in range(_COVERS)]
        self._slots += [f"{kind}{k + 1}" for k in range(films) for kind in ("carrier", "spacer")]
        choices: dict[str, tuple[str | float, ...]] = {
            slot: tuple(carriers) if slot.startswith("carrier") else (_NONE, *stocks)
            for slot in self._slots
        }
        choices |= {f"film{k + 1}_ohms": settings.films_ohms for k in range(films)}
        shares = [f"{slot}_share" for slot in self._slots]
        upper = [*map(len, choices.values()), *[1] * len(shares), 1]
        lower = [*[0] * len(choices), *[0.01] * len(shares), 0.5]
        names = (*choices, *shares, "total_share")
        self.space = Space(names, np.array(lower, float), np.array(upper, float), choices)

    def stack(self, point: np.ndarray) -> Stack:
        """Each layer takes its share of the total, in the nearest thickness that is sold."""
        named, limit = self.space.named(point), self._settings.max_thickness_mm
        shares = {slot: named[f"{slot}_share"] for slot in self._slots if named[slot] != _NONE}
        left, chosen = named["total_share"] * limit, {}
        # Those with the fewest thicknesses choose first, and the others take up what is left.
        for slot in sorted(shares, key=lambda slot: len(self._sold[named[slot]])):
            wanted = left * shares[slot] / sum(v for k, v in shares.items() if k not in chosen)
            sold = self._sold[named[slot]]
            chosen[slot] = float(sold[abs(sold - wanted).argmin()])
            left -= chosen[slot]
        while sum(chosen.values()) > limit + 1e-9:
            self._thin(chosen, named)
        layers: list[Dielectric | Film] = []
        for slot in filter(chosen.__contains__, self._slots):
            if slot.startswith("carrier"):
                layers.append(Film(sheet_ohms=named[f"film{slot[-1]}_ohms"]))
            layers.append(self._settings.materials[named[slot]].layer(chosen[slot]))
        return Stack(period_mm=self._settings.period_mm, layers=tuple(layers))

    def _thin(self, chosen: dict[str, float], named: dict[str, str]) -> None:
        """Take the smallest step down: a thinner sheet, else a layer less, else another carrier."""
        thinner = {
            slot: float(below[-1])
            for slot, mm in chosen.items()
            if len(below := self._sold[named[slot]][self._sold[named[slot]] < mm])
        }
        if thinner:
            slot = min(thinner, key=lambda slot: chosen[slot] - thinner[slot])
            chosen[slot] = thinner[slot]
        elif free := [slot for slot in chosen if not slot.startswith("carrier")]:
            del chosen[free[0]]
        else:
            slot = max(chosen, key=chosen.__getitem__)
            named[slot] = min(self.space.choices[slot], key=lambda name: self._sold[name][0])
            chosen[slot] = float(self._sold[named[slot]][0])


def neighbour(stack: Stack, settings: StackSettings, rng: np.random.Generator) -> Stack:
    """`stack` with one or two layers a little thicker or thinner, within the limit."""
    places = [k for k, each in enumerate(stack.layers) if isinstance(each, Dielectric)]
    for _ in range(_TRIES):
        layers = list(stack.layers)
        for place in rng.choice(places, rng.integers(1, 3)):
            layer = layers[place]
            assert isinstance(layer, Dielectric)
            stock = settings.materials[str(name_of(layer, settings.materials))]
            sold = sorted(stock.thicknesses_mm)
            step = sold.index(layer.thickness_mm) + rng.choice([-2, -1, -1, 1, 1, 2])
            layers[place] = stock.layer(sold[np.clip(step, 0, len(sold) - 1)])
        varied = stack.model_copy(update={"layers": tuple(layers)})
        if varied.thickness_mm <= settings.max_thickness_mm + 1e-9:
            return varied
    return stack
