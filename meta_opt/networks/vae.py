"""A variational autoencoder of codes, with convolutional block attention (CBAM)."""

import torch
from torch import nn

from meta_opt.geometry.symmetry import Symmetry
from meta_opt.networks.recipe import NetworkSettings


class Attention(nn.Module):
    """Channel attention through a shared MLP, then 7 x 7 spatial attention."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = max(4, channels // 8)
        self.mlp = nn.Sequential(
            nn.Linear(channels, narrow), nn.ReLU(), nn.Linear(narrow, channels)
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        pooled = torch.stack([x.mean(dim=(2, 3)), x.amax(dim=(2, 3))])
        x = x * self.mlp(pooled).sum(dim=0).sigmoid()[..., None, None]
        return x * self.spatial(torch.stack([x.mean(dim=1), x.amax(dim=1)], dim=1)).sigmoid()


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    """Convolve, normalise and activate. Stride 2 takes a 4 x 4 kernel, which stays centred."""
    layer = nn.Conv2d(inputs, outputs, 2 + stride, stride, 1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.SiLU())


def _enlarge(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(convolution(inputs, 4 * outputs), nn.PixelShuffle(2))


class CodeVAE(nn.Module):
    def __init__(self, pixels: int, settings: NetworkSettings, symmetry: Symmetry) -> None:
        super().__init__()
        (fine, middle, coarse), latent = settings.vae_channels, settings.latent
        side, attention = pixels // 8, Attention if settings.attention else nn.Identity
        self._is_variational, self._symmetry = settings.variational, symmetry
        self.encoder = nn.Sequential(
            *(convolution(1, fine, 2), attention(fine)),
            *(convolution(fine, middle, 2), attention(middle)),
            *(convolution(middle, coarse, 2), attention(coarse)),
            *(nn.Flatten(), nn.Linear(coarse * side**2, 4 * coarse), nn.SiLU()),
            nn.Linear(4 * coarse, 2 * latent),
        )
        self.decoder = nn.Sequential(
            *(nn.Linear(latent, 2 * coarse), nn.SiLU()),
            *(nn.Linear(2 * coarse, coarse * side**2), nn.SiLU()),
            nn.Unflatten(1, (coarse, side, side)),
            *(_enlarge(coarse, middle), attention(middle), _enlarge(middle, fine)),
            *(nn.Conv2d(fine, 4, 3, padding=1), nn.PixelShuffle(2)),
        )

    def encode(self, code: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Float ``(batch, n, n)`` to the latent's mean and log variance."""
        return self.encoder(2 * code[:, None] - 1).chunk(2, dim=1)

    def decode(self, latent: torch.Tensor) -> torch.Tensor:
        """Logits ``(batch, n, n)``, which have the codes' symmetry by construction."""
        return 4 * self._symmetry.averaged(self.decoder(latent)[:, 0])

    def draw(self, code: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Latents to train on, and their mean KL divergence from the prior, per pixel."""
        mean, log_variance = self.encode(code)
        if not self._is_variational:
            return mean, mean.new_zeros(())
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum(dim=1).mean() / 2
        latent = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        return latent, divergence / code[0].numel()
