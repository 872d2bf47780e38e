"""What a data source tells models and the theory about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import torch
from torch import Tensor

from denoisers.data.covariance import Covariance
from denoisers.data.crops import Crops
from denoisers.data.noise import Gaussian, Noise, RealPairs
from denoisers.data.stream import Stream, host_generator
from denoisers.errors import UserError, require_memory
from denoisers.layers.layout import Layout, Patch, Units
from denoisers.layers.restorer import Restorer
from denoisers.linalg.device import free_memory
from denoisers.linalg.moments import Pairs
from denoisers.noise.measurement import MeasuredNoise
from denoisers.settings import DEVIATION, NULL, SEED, Flag, checks_settings
from theory.spectrum import Array

POOL_SIZE = 30_000
_TARGET_BLOCK = 2**16  # values of target noise that are drawn at once, which nests the sets


@dataclass(frozen=True)
class Convolution:
    """A deconvolution problem. Pairs are (batch, channel, *size), as `CircularConv` has them.

    `power` is the test signals' g(ω). `sigma` is None unless the noise is white and known.
    """

    kernel: Tensor
    random_kernel: bool
    train: Pairs
    test: Pairs
    power: Array
    sigma: float | None
    restorer: Callable[[Tensor], Restorer]


class Source(ABC):
    """Pairs of rows (y, x). A larger N extends a smaller one, and leaves the test set alone.

    A subclass sets `n` and `samples`, yields `blocks`, and overrides whatever else it knows of
    itself. docs/extending.md has an example.

    Args:
        seed: The run's seed, from which `stream` derives every draw.
        device: Where the pairs are made.
        redraw_noise: Whether training draws new noise at every step.
        target_sigma: The deviation of white noise on the training targets.
    """

    n: int  # values in a sample
    samples: int  # N

    sigma: float | None = None  # of white Gaussian noise, if that is what the noise is
    sigma_range: tuple[float, float] | None = None  # if its level differs from sample to sample
    measured_noise: MeasuredNoise | None = None  # where the data came with its noise
    covariance: Covariance | None = None  # where it is known; the mean is then zero
    gaussian = False
    kurtosis: float | None = None  # the excess, where x has independent coefficients
    rank: int | None = None  # d, where the data has a set one
    bayes_risk: float | None = None
    peak: float | None = None  # of PSNR, where that means something
    default_lam: float | str = 0.0
    units = Units()
    target_sigma = 0.0
    # What x is: the clean sample, a "repeat" of the exposure, or a fresh draw of the "noise".
    targets = "clean"
    pool_samples = POOL_SIZE  # how many pairs stand for the distribution where no formula does

    @checks_settings
    def __init__(
        self,
        seed: Annotated[int, SEED],
        device: torch.device,
        redraw_noise: Flag = False,
        target_sigma: Annotated[float | None, DEVIATION | NULL] = None,
    ) -> None:
        self.seed, self.device, self.redraw_noise = seed, device, redraw_noise
        self.target_sigma = target_sigma or 0.0

    @abstractmethod
    def blocks(self, name: str, count: int) -> Iterator[Pairs]:
        """The first `count` pairs of "train", "test" or "pool", with x still to be lifted."""

    @cached_property
    def layout(self) -> Layout:
        return Layout((1, self.n))

    @cached_property
    def noise(self) -> Noise:
        return RealPairs() if self.sigma is None else Gaussian(self.sigma)

    @property
    def typical_sigma(self) -> float | None:
        """`sigma`, or the middle of `sigma_range`."""
        return sum(self.sigma_range) / 2 if self.sigma_range else self.sigma

    @cached_property
    def variance(self) -> float:
        """E‖x − E x‖², which turns an error into a risk. Flat data's risk is the mean square."""
        x = self.test.x.to(torch.float64, copy=True)
        return float(x.sub_(x.mean(0)).square_().sum()) / len(x) or float(self.n)

    @property
    def known_covariance(self) -> Covariance | None:
        """`covariance`, if the pairs are certain to have it."""
        return self.covariance

    @cached_property
    def test_samples(self) -> int:
        return min(max(2**21 // self.n, 4096), 32_768)

    @cached_property
    def test(self) -> Pairs:
        return self.pairs("test", self.test_samples)

    def lift(self, x: Tensor) -> Tensor:
        """Targets in full. A source may keep them in fewer orthonormal coordinates until here."""
        return x

    def corrupt(self, x: Tensor, stream: Stream) -> Tensor:
        """Noisy rows from clean ones."""
        return self.noise(x.unflatten(1, self.layout.patch or (-1,)), stream).flatten(1)

    def noisy_targets(self, pairs: Pairs, first: int = 0) -> Pairs:
        """Training pairs from number `first` on, each with its own fixed noise on the target."""
        if not self.target_sigma:
            return pairs
        rows, count = max(_TARGET_BLOCK // self.n, 1), len(pairs.x)
        starts = range(first - first % rows, first + count, rows)
        noise = torch.cat([self.stream("targets", start).normal(rows, self.n) for start in starts])
        return Pairs(pairs.y, pairs.x + self.target_sigma * noise[first % rows :][:count])

    def fresh_targets(self, x: Tensor, number: int) -> Tensor:
        """The targets of the batch of this number, where noise is drawn anew at every step."""
        if not self.target_sigma:
            return x
        return x + self.target_sigma * self.stream("redraw targets", number).normal(*x.shape)

    def stream(self, *name: object) -> Stream:
        return Stream(self.device, self.seed, *name)

    def pairs(self, name: str, count: int) -> Pairs:
        """Those pairs, resident on the device in single precision."""
        self.require_memory(16 * count * self.n, f"holding {count:,} pairs (`samples`)")
        blocks = self.blocks(name, count)
        return Pairs.join(Pairs(y.float(), self.lift(x).float()) for y, x in blocks)

    def validation_split(self, held_out: int) -> tuple[slice | Tensor, slice | Tensor]:
        """Which of the N training pairs to fit, and about `held_out` others to validate on."""
        return slice(self.samples - held_out), slice(self.samples - held_out, None)

    def crops(self, held_out: int) -> Crops | None:
        """What a network may crop afresh, once so many pairs are held out; None keeps the pairs."""
        return None

    def fresh_pairs(self, crops: Crops, count: int, shape: Patch, number: int) -> Pairs:
        """The batch of this number: new crops, with new noise unless they have their own."""
        x, *noisy = crops.draw(count, shape, host_generator(self.seed, "crops", number))
        y = noisy[0] if noisy else self.noise(x.unflatten(1, shape), self.stream("redraw", number))
        return Pairs(y.flatten(1), x)

    def estimated_error(self, restore: Callable[[Tensor], Tensor], pairs: Pairs) -> Tensor:
        """An estimate of Σ‖x̂ − x‖² over these rows, for a source whose `targets` are not clean."""
        raise UserError(f"{type(self).__name__} has no clean targets, and no estimate of the error")

    def estimates(self, restorer: Restorer) -> dict[str, Any]:
        """Figures for the result that stand in for those which would need clean data."""
        return {}

    def whole_test_images(self) -> Iterator[Pairs]:
        """Whole noisy and clean images, (batch, channels, *space), for sources that have them."""
        return iter(())

    def require_rows(self) -> None:
        """Raises unless this is plain denoising, which every model but `deconv` does."""
        return

    def convolution(self) -> Convolution:
        raise UserError("deconvolution needs the conv source, or files with a `kernel`")

    def facts(self) -> dict[str, Any]:
        noisy = {"target_sigma": self.target_sigma} if self.target_sigma else {}
        return {"n": self.n, "samples": self.samples} | noisy

    def description(self) -> list[str]:
        """Lines that tell the user how the data was read."""
        return []

    def require_memory(self, size: float, what: str) -> None:
        require_memory(size, what, free_memory(self.device))
