"""`CircularDeconv`'s error on fixed pairs, as a cheap function of λ(ω)."""

from math import prod

import torch
from torch import Tensor

from denoisers.linalg.moments import Pairs
from denoisers.linalg.response import Response
from denoisers.linalg.response_gram import grams
from denoisers.linalg.response_product import multiply


class PenaltyError:
    """In the eigenbasis of each frequency's Gram matrix, the error is Σ q/(v+λ)² − 2l/(v+λ) + p.

    One factorisation then serves every λ. The response's grid must hold the full spectrum.
    """

    def __init__(self, response: Response, sets: list[Pairs]) -> None:
        nx = response.kernel.shape[1]
        y, x = (response.grid.transform(side) for side in Pairs.join(sets))
        observed, target = (
            (response.forward(y, adjoint=True), x) if response.tall else (y, response.forward(x))
        )
        values, quadratic, linear = [], [], []
        done = 0
        for gram in grams(response):
            v, basis = torch.linalg.eigh(gram)
            these = slice(done, done + len(v))
            c, t = (multiply(basis, side[these], adjoint=True) for side in (observed, target))
            values.append(v.clamp(min=0))
            quadratic.append(c.abs().square() * (1 if response.tall else values[-1][..., None]))
            linear.append((c.conj() * t).real)
            done += len(v)

        def by_set(terms: Tensor) -> Tensor:
            parts = terms.split([len(pairs.y) for pairs in sets], -1)
            return torch.stack([part.mean(-1) for part in parts]) / (nx * prod(response.grid.size))

        self.eigenvalues = torch.cat(values)
        self._quadratic, self._linear = by_set(torch.cat(quadratic)), by_set(torch.cat(linear))
        self._power = by_set(x.abs().square().sum(1))

    def __call__(self, lam: Tensor) -> Tensor:
        """The error per entry, by set and frequency; `lam` > 0 has one value, or one for each."""
        gain = 1 / (self.eigenvalues + lam.reshape(-1, 1))
        return self._power + (gain * (self._quadratic * gain - 2 * self._linear)).sum(-1)
