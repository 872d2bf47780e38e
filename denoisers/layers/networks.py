"""The denoising networks. All but `DnCNN` map rows (batch, n) to rows."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisers.layers.storable import StorableLayer
from denoisers.linalg.gram import linear

ACTIVATIONS: dict[str, Any] = {"relu": torch.relu, "tanh": torch.tanh, "gelu": functional.gelu}


class Affine(StorableLayer):
    """Wy + b, from zero."""

    def __init__(self, n: int, outputs: int | None = None) -> None:
        super().__init__()
        self.settings = {"n": n, "outputs": outputs}
        self.weight = nn.Parameter(torch.zeros(outputs or n, n))
        self.bias = nn.Parameter(torch.zeros(outputs or n))

    def forward(self, y: Tensor) -> Tensor:
        return linear(y, self.weight, self.bias)

    def for_other_noise(self, ratio: float) -> "Affine | None":
        """A Wiener gain g becomes g/(g + r(1 − g)) when the noise's variance grows r-fold."""
        if type(self) is not Affine:
            return None
        gains, vectors = torch.linalg.eigh(self.weight + self.weight.T)
        gains = (gains / 2).clamp(0.02, 0.98)  # nearer to 0 or 1, a fitted gain is mostly error
        # What the layer removes, y − Wy − b, grows by this matrix.
        growth = vectors / (gains / ratio**2 + 1 - gains) @ vectors.T
        identity = torch.eye(len(gains), dtype=gains.dtype, device=gains.device)
        with torch.device("meta"):
            other = Affine(**self.settings)
        changed = {"weight": identity - growth + growth @ self.weight, "bias": growth @ self.bias}
        other.load_state_dict(changed, assign=True)
        return other.requires_grad_(False)


class Rectified(Affine):
    """ReLU(Wy + b)."""

    def forward(self, y: Tensor) -> Tensor:
        return super().forward(y).relu()


class RandomFeatures(StorableLayer):
    """A trained read-out of activation(Fy), with F fixed."""

    projection: Tensor

    def __init__(self, n: int, width: int, activation: str) -> None:
        super().__init__()
        self.settings = {"n": n, "width": width, "activation": activation}
        self.activation = ACTIVATIONS[activation]
        self.register_buffer("projection", torch.zeros(width, n))
        self.readout = Affine(width, n)

    def features(self, y: Tensor) -> Tensor:
        return self.activation(linear(y, self.projection.to(y.dtype)))

    def forward(self, y: Tensor) -> Tensor:
        return self.readout(self.features(y))


class MLP(StorableLayer):
    """`depth` hidden ReLU layers beside a trained linear skip connection."""

    def __init__(self, n: int, width: int, depth: int) -> None:
        super().__init__()
        self.settings = {"n": n, "width": width, "depth": depth}
        self.hidden = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise([n] + [width] * depth))
        self.output, self.skip = Affine(width, n), nn.Linear(n, n, bias=False)
        nn.init.zeros_(self.skip.weight)

    def forward(self, y: Tensor) -> Tensor:
        hidden = y
        for layer in self.hidden:
            hidden = linear(hidden, layer.weight, layer.bias).relu_()  # type: ignore[arg-type]
        return self.output(hidden) + linear(y, self.skip.weight)


class DnCNN(StorableLayer):
    """Zhang et al.'s residual network: `depth` 3×3 convolutions estimate the noise."""

    def __init__(self, channels: int, width: int, depth: int, batch_norm: bool) -> None:
        super().__init__()
        self.settings = {
            "channels": channels,
            "width": width,
            "depth": depth,
            "batch_norm": batch_norm,
        }
        layers: list[nn.Module] = []
        for index, (inputs, outputs) in enumerate(pairwise([channels] + [width] * (depth - 1))):
            normalised = batch_norm and index > 0
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=not normalised)
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            layers += [
                convolution,
                *([nn.BatchNorm2d(outputs)] * normalised),
                nn.ReLU(inplace=True),
            ]
        last = nn.Conv2d(width, channels, 3, padding=1, bias=False)
        nn.init.zeros_(last.weight)
        self.noise = nn.Sequential(*layers, last)
        self.noise.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, y: Tensor) -> Tensor:
        return y - self.noise(y)
