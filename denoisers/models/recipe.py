"""The size of U-Net, the batch and the rate that make the most of a budget.

Work is counted in seconds of one CPU core in bfloat16. It is worked out and never timed, so the
same command on the same kind of machine builds the same network.
"""

from dataclasses import dataclass
from math import ceil, prod

import torch

from denoisers.layers.layout import Patch
from denoisers.linalg.device import has_bfloat16

USUAL_WORK = 140.0
# The most work that each suits; then width, depth, and positions in a batch. For grey images.
_LADDER = (
    (50, 16, 3, 2**14),
    (400, 32, 3, 27_000),
    (2_500, 32, 6, 27_000),
    (10_000, 48, 6, 2**16),
    (50_000, 64, 6, 2**17),
    (torch.inf, 96, 8, 2**18),
)
_DEPTH_BY_AXES = {1: 2, 2: 1, 3: 2 / 3}  # a volume's blocks cost most, and widen its tiles
_SHORT_RUN = _LADDER[0][0]
_GPU_CORES, _GPU_STEPS_A_SECOND = 100, 40  # a modest GPU's arithmetic, and how fast it is fed


@dataclass(frozen=True)
class Recipe:
    """How to train: the network's `width` and `depth`, and `batch_size` crops of shape `crop`.

    Example:
        >>> recipe = Recipe.within(20.0, (1, 48, 48))
        >>> recipe.width, recipe.depth, recipe.crop
        (16, 3, (1, 32, 32))
    """

    width: int
    depth: int
    batch_size: int
    crop: Patch

    @classmethod
    def within(cls, work: float, patch: Patch, spare_cores: bool = False) -> "Recipe":
        """The recipe for so much work, on data of this kind.

        A small network's step is mostly fixed cost, so `spare_cores` take a larger batch.
        """
        channels, *space = patch
        width, usual_depth, positions = next(rung for most, *rung in _LADDER if work <= most)
        depth = usual_depth * _DEPTH_BY_AXES[len(space)]
        # The features of a cell must hold all of its values, with room to spare.
        if (least := 8 * ceil(1.5 * channels * 2 ** len(space) / 8)) > width:
            depth, positions, width = depth * width / least, positions * width / least, least
        # A short run gains more from many small crops than it loses at their edges.
        shrinks = work <= _SHORT_RUN and len(space) == 2 and min(space) >= 48
        crop = (channels, *(2 * side // 3 if shrinks else side for side in space))
        positions *= 2 if shrinks and spare_cores else 1
        batch_size = max(round(positions / prod(crop[1:])), 2)
        return cls(int(width), max(round(depth), 1), batch_size, crop)

    @property
    def features(self) -> float:
        """How many values a batch has in one layer at half resolution."""
        return self.batch_size * prod(side / 2 for side in self.crop[1:]) * self.width

    @property
    def memory(self) -> float:
        """About the bytes that a step takes, for activations and the optimiser's state."""
        return self.depth * (72 * self.features + 400 * 3 ** (len(self.crop) - 1) * self.width**2)

    @property
    def step_work(self) -> float:
        """A fit to measured steps: the cost of calls, of moving features, and of arithmetic."""
        channels, *space = self.crop
        cell, taps = 2 ** len(space), 3 ** len(space)
        blocks = self.depth * self.width * (2 * taps + 1) * (2 + 4 / cell)
        products = self.features * (blocks + 2 * cell * taps * channels)
        return self.depth * (1e-3 + 2e-8 * self.features) + 1.6e-11 * products

    def rate(self, steps: float) -> float:
        """Longer runs and wider networks want a lower one."""
        narrowness = min(16 / self.width, 1)
        # From a width of 32, a short run's higher rate would sometimes diverge.
        haste = min(max(640 / steps, 1), 2) ** max(2 * narrowness - 1, 0)
        return 0.0156 * min(1400 / steps, 1) ** 0.5 * narrowness**0.3 * haste


def work_in(seconds: float, device: torch.device) -> float:
    """About how much of it the device does in that time."""
    if device.type == "cuda":  # a larger network is no gain unless it gets enough steps
        return min(_GPU_CORES * seconds, (_GPU_STEPS_A_SECOND * seconds / 300) ** 2)
    in_float32 = 0.6 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 0.3
    return seconds * torch.get_num_threads() ** 0.6 * (1 if has_bfloat16(device) else in_float32)
