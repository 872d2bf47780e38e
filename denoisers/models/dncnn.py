"""A residual CNN, for images."""

from functools import partial
from math import prod
from typing import Annotated, Any

from denoisers.data.source import Source
from denoisers.errors import UserError
from denoisers.layers import networks
from denoisers.models.network import Network
from denoisers.settings import Flag, Size, checks_settings, whole


class DnCnn(Network):
    auto_lr = 1e-2

    @checks_settings
    def __init__(
        self,
        source: Source,
        width: Size,
        depth: Annotated[int, whole(2, 100)],
        batch_norm: Flag,
        **training: Any,
    ) -> None:
        source.require_rows()
        if (layout := source.layout).axes != "HW":
            raise UserError("the dncnn model needs images")
        source.require_memory(216 * depth * width**2, "`width` and `depth`")
        network = partial(networks.DnCNN, layout.channels, width, depth, batch_norm)
        self.width = width
        super().__init__(source, network, depth, **training)
        activations = 12 * depth * width * prod(layout.space) * self.samples / self.per_pass
        source.require_memory(activations, "`width`, `depth` and `batch_size`")
        # bfloat16 keeps 8 bits of the input, which is plenty unless the noise is fainter still.
        (y, x), units = self.fitted.rows(slice(256)), source.units
        noise = (y - units.y_mean) / units.y_scale - (x - units.x_mean) / units.x_scale
        self.suits_bfloat16 = float(noise.square().mean()) > 0.05**2


class DnCnn17(DnCnn):
    """The published size needs a lower rate."""

    auto_lr = 1e-3
