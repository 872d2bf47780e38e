"""Named random streams: each use of randomness has its own, so none disturbs another."""

import hashlib

import numpy as np
import torch
from torch import Tensor


def derived_seed(seed: int, *name: object) -> int:
    digest = hashlib.blake2b(repr((seed, *name)).encode(), digest_size=7).digest()
    return int.from_bytes(digest, "little")


def host_generator(seed: int, *name: object) -> np.random.Generator:
    return np.random.default_rng(derived_seed(seed, *name))


def seed_globally(device: torch.device, seed: int, *name: object) -> None:
    """For a user's module, which draws from torch's own generators. A fit puts them back."""
    torch.default_generator.manual_seed(derived_seed(seed, *name))
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(derived_seed(seed, *name))


class Stream:
    """Draws on the device, in single precision, where sampling is four times as fast."""

    def __init__(self, device: torch.device, seed: int, *name: object) -> None:
        self.device = device
        self._generator = torch.Generator(self._drawn_on()).manual_seed(derived_seed(seed, *name))

    def _drawn_on(self) -> torch.device:
        return self.device

    def normal(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        drawn = torch.randn(shape, dtype=dtype, generator=self._generator, device=self._drawn_on())
        return drawn.to(self.device)

    def uniform(self, *shape: int) -> Tensor:
        drawn = torch.rand(
            shape, dtype=torch.float32, generator=self._generator, device=self._drawn_on()
        )
        return drawn.to(self.device)

    def poisson(self, rate: Tensor) -> Tensor:
        return torch.poisson(rate.to(self._drawn_on()), self._generator).to(self.device)

    def binomial(self, count: Tensor, chance: Tensor) -> Tensor:
        count, chance = count.to(self._drawn_on()), chance.to(self._drawn_on())
        return torch.binomial(count, chance, self._generator).to(self.device)

    def permutation(self, size: int) -> Tensor:
        return torch.randperm(size, generator=self._generator, device=self._drawn_on()).to(
            self.device
        )
