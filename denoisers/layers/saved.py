"""The closed set of layers that a checkpoint may name."""

from typing import Any, ClassVar

from torch import nn


class Saved(nn.Module):
    """A layer that `type(self)(**self.settings)` and its state dict rebuild."""

    kinds: ClassVar[dict[str, type["Saved"]]] = {}
    settings: dict[str, Any]

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("denoisers.layers."):
            Saved.kinds[cls.__name__] = cls
