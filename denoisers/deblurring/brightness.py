"""A scene that is made of light: it is nowhere below black, and its dark parts vary least."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor

from denoisers.noise.measurement import MeasuredNoise

_SOFTENING = 0.25
_LEAST_PHOTONS = 0.3
_ALLOWANCE = 0.15  # for the error of a line that is followed far beyond the darkest value


@dataclass(frozen=True)
class Brightness:
    """A guess's error grows as the ¾ power of its light, which favours sparse scenes.

    Richardson-Lucy owes its strength on beads and filaments to much the same weighting.

    Attributes:
        black: No part of the scene is darker than this.
        mean: The data's mean.
        softening: This share of the mean light is added, so that a black place can brighten again.

    Example:
        >>> import torch
        >>> float(Brightness(black=0.0, mean=0.5).scale(torch.tensor(0.5)))
        1.0
    """

    black: float
    mean: float
    softening: float = _SOFTENING

    @classmethod
    def of(cls, noise: MeasuredNoise, mean: float) -> Self:
        """Black is where the noise's variance would vanish. Dim data has more softening."""
        darkest = min(*noise.curve[0], mean - noise.sigma / 10)
        zero = min(-noise.offset / noise.gain, darkest)
        black = zero - _ALLOWANCE * (darkest - zero)
        return cls(black, mean, max(_SOFTENING, _LEAST_PHOTONS * noise.gain / (mean - black)))

    def _root(self, scene: Tensor) -> Tensor:
        """The fourth root of the light, which is 1 at the mean. `rsqrt` is quicker than `sqrt`."""
        span = self.mean - self.black
        light = (scene - self.black).clamp_(min=0).add_(self.softening * span)
        return light.mul_(1 / (span + self.softening * span)).rsqrt_().rsqrt_()

    def scale(self, scene: Tensor) -> Tensor:
        """The error at each place, as a multiple of that at the mean brightness."""
        return self._root(scene).pow_(3)

    def levelled(self, scene: Tensor) -> tuple[Tensor, Tensor]:
        """The curve on which errors are the same everywhere; and `scale`, one over its slope."""
        unit, root = 4 * (1 + self.softening) * (self.mean - self.black), self._root(scene)
        scale = root.pow(3)
        return root.sub_(1).mul_(unit).add_(self.mean), scale
