"""The published CNN-LSTM-Transformer, which predicts decibels."""

import numpy as np
import torch
from torch import nn

from meta_opt.datasets.shapes import Shapes
from meta_opt.datasets.sheet_recipe import SheetData
from meta_opt.networks.sheets.recipe import SheetNetwork

_HARMONICS = (1, 2, 4, 8)
_ORDERS = {"first": 1, "second": 2}


class _Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.along = nn.Conv1d(inputs, outputs, kernel, padding="same")
        self.after = nn.Sequential(nn.LayerNorm(outputs), nn.GELU(), nn.Dropout(dropout))

    def forward(self, sequence: torch.Tensor) -> torch.Tensor:
        return self.after(self.along(sequence.mT).mT)


class PublishedNetwork(nn.Module):
    """A dynamic branch over theta and a static one on the shape, joined at every angle.

    The dynamic branch sees nothing of the shape, so one pass of it serves a whole batch.
    """

    features: torch.Tensor
    mean_db: torch.Tensor
    spread_db: torch.Tensor

    def __init__(self, data: SheetData, settings: SheetNetwork) -> None:
        super().__init__()
        self._data, self._wanted = data, settings.features
        curves = torch.zeros(len(data.phi_deg), len(data.theta_deg), 2)
        self.register_buffer("mean_db", curves)
        self.register_buffer("spread_db", curves + 1)
        self.register_buffer("features", self._features(curves[None].numpy()))
        width, channels, dropout = settings.hidden, settings.channels, settings.dropout
        self.convolutions = nn.Sequential(
            _Convolution(self.features.shape[-1], channels, settings.kernel, dropout),
            _Convolution(channels, channels, settings.kernel + 2, dropout),
        )
        self.lstm = nn.LSTM(channels, channels // 2, batch_first=True, bidirectional=True)
        self.encoder = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    channels, settings.heads, 2 * channels, dropout, "gelu", batch_first=True
                )
                for _ in range(settings.encoder_layers)
            )
        )
        heights = data.sheet.surface.heights
        self.static = nn.Sequential(nn.Linear(heights, width), nn.GELU(), nn.Linear(width, width))
        # The first dense layer on the two branches joined, without repeating either.
        self.from_dynamic, self.from_static = nn.Linear(channels, width), nn.Linear(width, width)
        dense = (
            part for _ in range(settings.layers) for part in (nn.Linear(width, width), nn.GELU())
        )
        self.dense = nn.Sequential(nn.GELU(), *dense)
        self.head = nn.Linear(width, 2 * len(data.phi_deg))

    def _features(self, rcs_db: np.ndarray) -> torch.Tensor:
        """``(1, theta, features)``. An emphasis is near 1 where the RCS changes most abruptly."""
        theta = np.radians(self._data.theta_deg)
        columns = [2 * theta / np.pi - 1]
        if "periodic" in self._wanted:
            columns += [wave(n * theta) for n in _HARMONICS for wave in (np.sin, np.cos)]
        for order in (order for name, order in _ORDERS.items() if name in self._wanted):
            change = rcs_db
            for _ in range(order):
                change = np.gradient(change, axis=2)
            emphasis = np.sqrt(abs(change).mean(axis=0)).transpose(0, 2, 1).reshape(-1, len(theta))
            columns += list(emphasis / (emphasis.max(axis=1, keepdims=True) + 1e-9))
        return torch.tensor(np.stack(columns, axis=1), dtype=torch.float32)[None]

    def calibrate(self, taught: Shapes, shapes: torch.Tensor) -> None:
        rcs_db = self._data.rcs_dbsm(taught.field_m)
        self.features.copy_(self._features(rcs_db))
        self.mean_db.copy_(torch.tensor(rcs_db.mean(axis=0)))
        self.spread_db.copy_(torch.tensor(rcs_db.std(axis=0)))

    def forward(self, shapes: torch.Tensor) -> torch.Tensor:
        dynamic = self.encoder(self.lstm(self.convolutions(self.features))[0])
        joined = self.from_dynamic(dynamic) + self.from_static(self.static(shapes))[:, None]
        answer = self.head(self.dense(joined)).unflatten(2, (-1, 2)).transpose(1, 2)
        return self.mean_db + self.spread_db * answer
