"""A ReLU network with a skip connection."""

from functools import partial
from typing import Annotated, Any

from torch.optim import AdamW

from denoisers.data.source import Source
from denoisers.layers import networks
from denoisers.models.denoiser import Loop
from denoisers.models.losses import SquaredError
from denoisers.models.network import Network
from denoisers.settings import Size, checks_settings, whole


class Mlp(Network):
    auto_lr, auto_weight_decay = 1e-2, 0.1

    @checks_settings
    def __init__(
        self, source: Source, width: Size, depth: Annotated[int, whole(1, 100)], **training: Any
    ) -> None:
        source.require_memory(24 * width * (depth * width + 2 * source.n), "`width` and `depth`")
        self.width = width
        super().__init__(source, partial(networks.MLP, source.n, width, depth), None, **training)

    def prepare(self, loop: Loop) -> None:
        super().prepare(loop)
        self._is_plain = loop.processes == 1 and loop.precision in ("auto", "32-true")

    @property
    def needs_trainer(self) -> bool:
        """Lightning's loop takes as long as a small step, so the usual run goes without it."""
        usual = self.optimizer.kind is AdamW and type(self.loss) is SquaredError
        return not (type(self) is Mlp and self._is_plain and usual)
