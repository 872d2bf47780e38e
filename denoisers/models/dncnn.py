"""A residual CNN, for images."""

from functools import partial
from typing import Any

from denoisers.data.source import Source
from denoisers.errors import UserError
from denoisers.layers import networks
from denoisers.models.network import Network


class DnCnn(Network):
    def __init__(
        self, source: Source, width: int, depth: int, batch_norm: bool, **training: Any
    ) -> None:
        source.require_rows()
        patch = source.layout.patch
        if patch is None or patch[1] == 1:
            raise UserError("model=dncnn needs images: data=files data.path=FOLDER")
        if depth < 2:
            raise UserError("model.depth must be at least 2 for model=dncnn")
        batch = min(training["batch_size"] or source.samples, source.samples)
        size = depth * width * (216 * width + 12 * batch * patch[1] * patch[2])
        source.require_memory(size, "model.width, model.depth and model.batch_size")
        super().__init__(
            source, partial(networks.DnCNN, patch[0], width, depth, batch_norm), depth, **training
        )
        # bfloat16 keeps 8 bits of the input, which is plenty unless the noise is fainter still.
        y, x = self.fitted.rows(slice(256))
        units = self.restorer.units
        noise = (y - units.y_mean) / units.y_scale - (x - units.x_mean) / units.x_scale
        self.suits_bfloat16 = float(noise.square().mean()) > 0.05**2
