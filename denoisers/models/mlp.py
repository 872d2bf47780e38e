"""A ReLU network with a skip connection."""

from functools import partial
from typing import Any

from denoisers.data.source import Source
from denoisers.layers import networks
from denoisers.models.network import Network


class Mlp(Network):
    auto_lr = 1e-2

    def __init__(self, source: Source, width: int, depth: int, **training: Any) -> None:
        source.require_memory(
            24 * width * (depth * width + 2 * source.n), "model.width and model.depth"
        )
        super().__init__(source, partial(networks.MLP, source.n, width, depth), None, **training)
