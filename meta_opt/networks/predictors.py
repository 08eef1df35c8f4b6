"""The networks that predict a spectrum: from a code, or from its latent. `readout` gives Γ."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import hardtanh

from meta_opt.geometry.connectivity import connectivity
from meta_opt.geometry.symmetry import Symmetry
from meta_opt.networks.recipe import GuideSettings, NetworkSettings
from meta_opt.networks.vae import convolution
from meta_opt.solvers.vacuum import per_eta0


def _film(sheet_ohms: torch.Tensor) -> torch.Tensor:
    """The logarithm of Zs / eta0, as a column. The offset keeps a perfect conductor finite."""
    return per_eta0(sheet_ohms[:, None] + 0.1).log_()


def _with_film(features: torch.Tensor, film: torch.Tensor) -> torch.Tensor:
    return torch.cat([features, (film + 2).mul_(2)], dim=1)


class _Branches(nn.Module):
    """R, L and 1 / C ``(batch, branches, 3)`` from the logarithms of R / Zs, L and 1 / C."""

    start: torch.Tensor
    is_resistance: torch.Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        spread = torch.linspace(0, 1, count)  # the branches start with their resonances apart
        start = torch.stack([1.5 + 2 * spread, -1 + 1.5 * spread, -1 + 6 * spread])
        self.register_buffer("start", start.flatten(), persistent=False)
        self.register_buffer("is_resistance", (torch.arange(3 * count) < count).float(), False)

    def forward(self, logs: torch.Tensor, film: torch.Tensor) -> torch.Tensor:
        logs = hardtanh(logs + self.start, -15, 15).addcmul(film, self.is_resistance)
        return logs.exp().view(len(logs), 3, -1).mT


class _Residual(nn.Sequential):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return input + super().forward(input)


class CodePredictor(nn.Module):
    """A CNN on the binary code, then dense layers that give a circuit or a table."""

    def __init__(
        self, pixels: int, frequencies: int, settings: NetworkSettings, symmetry: Symmetry
    ) -> None:
        super().__init__()
        (fine, middle, coarse), hidden = settings.predictor_channels, settings.hidden
        self._connectivity, self._symmetry = settings.connectivity, symmetry
        self.shape = nn.Sequential(
            *(convolution(3 if settings.connectivity else 1, fine, 2), convolution(fine, fine)),
            convolution(fine, middle, 2),
            _Residual(convolution(middle, middle), convolution(middle, middle)),
            convolution(middle, coarse, 2),
            _Residual(convolution(coarse, coarse), convolution(coarse, coarse)),
            *(nn.Flatten(), nn.Linear(coarse * (pixels // 8) ** 2, hidden), nn.LayerNorm(hidden)),
        )
        self.dense = nn.Sequential(
            *(nn.Linear(hidden + 1, hidden), nn.SiLU(), nn.Linear(hidden, hidden), nn.SiLU())
        )
        self.branches = _Branches(settings.branches) if settings.gives_circuit else None
        self.head = nn.Linear(hidden, 3 * (settings.branches if self.branches else frequencies))

    def forward(self, code: torch.Tensor, sheet_ohms: torch.Tensor) -> torch.Tensor:
        image = 2 * code[:, None] - 1
        if self._connectivity:
            maps = connectivity((code > 0.5).cpu().numpy(), self._symmetry).astype(np.float32)
            image = torch.cat([image, torch.from_numpy(maps).to(image.device)], dim=1)
        film = _film(sheet_ohms)
        answer = self.head(self.dense(_with_film(self.shape(image), film)))
        if self.branches:
            return self.branches(answer, film)
        return answer.unflatten(1, (-1, 3)).sigmoid()


class _FrequencyConvolution(nn.Module):
    """A Transformer layer's stand-in, of about its size: convolutions along frequency."""

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Sequential(
            nn.Conv1d(width, inner, 3, padding=1), nn.GELU(), nn.Conv1d(inner, width, 1)
        )

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens + self.mix(self.norm(tokens).mT).mT


class LatentPredictor(nn.Module):
    """The published predictor: one token a frequency, each the projected latent plus its place."""

    def __init__(self, frequencies: int, settings: NetworkSettings) -> None:
        super().__init__()
        width, inner = settings.token_width, settings.hidden
        self.project = nn.Linear(settings.latent + 1, width)
        # The learned position code starts as waves, so that neighbouring frequencies are alike.
        waves = torch.linspace(0, 1, frequencies)[:, None] * torch.linspace(1, 16, width)
        self.position = nn.Parameter(0.5 * torch.cos(waves + 2.4 * torch.arange(width)).flatten())
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, settings.heads, inner, 0.0, "gelu", batch_first=True, norm_first=True
                )
                if settings.predictor == "transformer"
                else _FrequencyConvolution(width, inner)
                for _ in range(settings.layers)
            ),
            nn.LayerNorm(width),
        )
        self.head = nn.Linear(width, 3)

    def forward(
        self, latent: torch.Tensor, sheet_ohms: torch.Tensor, frequencies: slice = slice(None)
    ) -> torch.Tensor:
        token = self.project(_with_film(latent, _film(sheet_ohms)))[:, None]
        place = self.position.view(-1, token.shape[-1])[frequencies]
        return self.head(self.layers(token + place)).sigmoid()


class Guide(nn.Module):
    """From a latent straight to a circuit, and its own RMS error in Γ: a cheap gradient."""

    def __init__(self, network: NetworkSettings, settings: GuideSettings) -> None:
        super().__init__()
        width = settings.width
        self.dense = nn.Sequential(
            nn.Linear(network.latent + 1, width),
            *(_Residual(nn.SiLU(), nn.Linear(width, width)) for _ in range(settings.layers)),
            nn.SiLU(),
        )
        self.head = nn.Linear(width, 3 * network.branches + 1)
        self.branches = _Branches(network.branches)

    def forward(
        self, latent: torch.Tensor, sheet_ohms: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        film = _film(sheet_ohms)
        answer = self.head(self.dense(_with_film(latent, film)))
        error, logs = answer.split([1, answer.shape[1] - 1], dim=1)
        return self.branches(logs, film), (hardtanh(error.view(-1), -8, 4) - 4).exp()
