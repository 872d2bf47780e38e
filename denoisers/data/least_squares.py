"""A source's training pairs, factorised for the closed-form and spectral solvers."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch
from torch import Tensor

import theory
from denoisers.data.source import Source
from denoisers.data.synthetic import Synthetic
from denoisers.linalg.cholesky import CholeskyRidge
from denoisers.linalg.gram import full_precision, product
from denoisers.linalg.memory import chunk_length
from denoisers.linalg.moments import Moments, Pairs, Sums
from denoisers.linalg.ridge import Eigenbasis, GainError

FeatureMap = Callable[[Tensor], Tensor]


def _training_blocks(source: Source, count: int) -> Iterator[Pairs]:
    """Noise on the targets has a part in every direction, so noisy ones are lifted at once."""
    first = 0
    for y, x in source.blocks("train", count):
        yield source.noisy_targets(Pairs(y, source.lift(x) if source.target_sigma else x), first)
        first += len(y)


def _gathered(
    blocks: Iterator[Pairs], sizes: Sequence[int], features: FeatureMap | None, width: int
) -> Iterator[Pairs | Sums]:
    """For each of the ascending `sizes`: so many pairs if fewer than `width`, or their sums."""
    if features is not None:
        blocks = (Pairs(features(block.y.double()), block.x) for block in blocks)
    sums, few, rest, seen = Sums(), list[Pairs](), None, 0
    for size in sizes:
        while seen < size:
            block = rest if rest is not None and len(rest.y) else next(blocks)
            taken, rest = block.rows(slice(size - seen)), block.rows(slice(size - seen, None))
            seen += len(taken.y)
            if size < width:
                few.append(taken)
            if sizes[-1] >= width:
                sums.add(taken)
        yield Pairs.join(few) if size < width else copy(sums)


@dataclass(frozen=True)
class Solution:
    """The W of x̂ = W(y − ȳ) + x̄, and its error on the training pairs.

    `rows` is W, or else W in the targets' fewer coordinates, which `lift` undoes.
    """

    rows: Tensor
    train_error: Tensor
    lift: Callable[[Tensor], Tensor] | None = None

    @cached_property
    def weight(self) -> Tensor:
        return self.lift(self.rows.T).T if self.lift else self.rows


class LeastSquares:
    """The regression of x on y, or on `features(y)`, over the first `samples` training pairs.

    The pairs are read, and factorised, only as far as something is asked for that needs it.
    `gather` reads them. Their targets are still to be lifted, unless they are `lifted`.
    """

    def __init__(
        self,
        source: Source,
        samples: int,
        gather: Callable[[], Pairs | Sums],
        lifted: bool,
        features: FeatureMap | None = None,
        width: int = 0,
    ) -> None:
        self.source, self.samples, self.features = source, samples, features
        self.width, self._gather = width or source.n, gather
        self.centred = source.known_covariance is None or features is not None
        self.freedom = samples - self.centred
        self._lift = None if lifted or source.target_sigma else source.lift
        self._solved: CholeskyRidge | None = None

    @classmethod
    def of(
        cls,
        source: Source,
        pairs: Pairs | None = None,
        features: FeatureMap | None = None,
        width: int = 0,
    ) -> "LeastSquares":
        """The fit to all N training pairs, or to `pairs`, which are some of them."""
        size = source.samples if pairs is None else len(pairs.y)

        def gather() -> Pairs | Sums:
            blocks = _training_blocks(source, size) if pairs is None else iter(pairs.split(4096))
            return next(_gathered(blocks, [size], features, width or source.n))

        return cls(source, size, gather, pairs is not None, features, width)

    @classmethod
    def nested(cls, source: Source, sizes: Sequence[int]) -> Iterator["LeastSquares"]:
        """One fit for each of the ascending `sizes`, in a single pass over the data."""
        gathered = _gathered(_training_blocks(source, sizes[-1]), sizes, None, source.n)
        for size, data in zip(sizes, gathered, strict=True):
            yield cls(source, size, partial(copy, data), lifted=False)

    @cached_property
    def _data(self) -> Pairs | Sums:
        return self._gather()

    @cached_property
    def _narrow_basis(self) -> Eigenbasis:
        """With the targets in the source's own coordinates, which may be far fewer."""
        if isinstance(data := self._data, Sums):
            return Eigenbasis.of_sums(data, self.centred)
        return Eigenbasis.of_pairs(data, self.centred)

    @cached_property
    def basis(self) -> Eigenbasis:
        narrow = self._narrow_basis
        cross = self._lift(narrow.cross.T).T if self._lift else narrow.cross
        return replace(narrow, cross=cross, means=self.means)

    @cached_property
    def means(self) -> Pairs:
        """What is subtracted from the pairs."""
        if not self.centred:
            zero = torch.zeros(self.width, dtype=torch.float64, device=self.source.device)
            return Pairs(zero, zero)
        y, x = self._data.means() if isinstance(self._data, Sums) else self._narrow_basis.means
        return Pairs(y, self._lift(x) if self._lift else x)

    def _cholesky(self, lam: float) -> CholeskyRidge | None:
        """None where an eigenbasis is at hand, or is needed."""
        if self._solved and self._solved.lam == lam:
            return self._solved
        if self.freedom <= self.width or "_narrow_basis" in vars(self):
            return None
        assert isinstance(self._data, Sums)
        self._solved = CholeskyRidge.of(self._data.moments(self.centred), lam)
        return self._solved

    def ridge(self, lam: float) -> Solution:
        """The minimiser of (1/N) Σ‖Wy − x‖² + λ‖W‖²; of least norm at λ = 0."""
        if solved := self._cholesky(lam):
            return Solution(solved.weight, solved.train_error, self._lift)
        return self.with_gains(self._narrow_basis.ridge(lam))

    def with_gains(self, h: Tensor, f: Tensor | None = None) -> Solution:
        """The estimator that has these gains in `basis`."""
        if f is not None:
            return Solution(self.basis.weight(h, f), self.basis.train_error(h, f))
        narrow = self._narrow_basis
        return Solution(narrow.weight(h), narrow.train_error(h), self._lift)

    def lam(self, setting: float | str | None) -> float:
        """The number that a `lam` setting stands for. `auto` looks at training data alone."""
        setting = self.source.default_lam if setting is None else setting
        return self._narrow_basis.best_lam() if setting == "auto" else float(setting)

    def can_peak(self, setting: float | str | None) -> bool:
        """Whether there may be an interpolation peak, which a tuned λ removes."""
        return (self.source.default_lam if setting is None else setting) != "auto"

    def held_out_error(self, lam: float) -> float:
        """Ridge's test error, estimated from the training pairs alone."""
        if solved := self._cholesky(lam):
            error = float(solved.train_error) / (1 - solved.fitted_dimensions() / self.freedom) ** 2
        else:
            error = float(self._narrow_basis.leave_one_out(lam))
        return max(error - self.source.n * self.source.target_sigma**2, 0.0)

    def errors_of_mean(self) -> tuple[Tensor, Tensor]:
        """The test and the training error of W = 0."""
        data, mean = self._data, self.means.x
        train = data.power(self.centred) if isinstance(data, Sums) else self._narrow_basis.power
        if known := self.source.known_covariance:
            return known.deviations.square().sum() + mean @ mean, train
        x = self.source.test.x
        return (x - mean.to(x)).square_().sum(1).double().mean(), train

    def test_error_of(self, solution: Solution) -> Tensor:
        """Test pairs are held in single precision, and are restored in it."""
        if (known := self.source.known_covariance) and self.features is None:
            within = solution.lift and isinstance(self.source, Synthetic)
            return known.error_within(solution.rows) if within else known.error(solution.weight)
        mapped, errors = self.features or (lambda y: y), []
        weight, y_mean, x_mean = (part.float() for part in (solution.weight, *self.means))
        with full_precision(weight.device):
            for y, x in self.source.test.split(chunk_length(self.width, weight.device)):
                missed = product(mapped(y) - y_mean, weight.T).sub_(x - x_mean)
                errors.append(missed.square_().sum(1))
        return torch.cat(errors).double().mean()

    def test_error(self, start: Tensor | None = None) -> GainError:
        """As a function of the gains, for descent from zero or from the PCA gains `start`."""
        rank = 0 if start is None else int(start.ne(0).cumsum(0).count_nonzero())
        return GainError(self.basis, self._test_moments, rank)

    @cached_property
    def _test_moments(self) -> Moments:
        if (known := self.source.known_covariance) and self.features is None:
            return known.moments_along(self.basis.vectors)
        means, mapped = self.means, self.features or (lambda y: y)
        test = Sums(
            Pairs(mapped(block.y.double()) - means.y, block.x - means.x)
            for block in self.source.test.split(2048)
        ).moments()
        vectors = self.basis.vectors
        return Moments(vectors.T @ test.yy @ vectors, test.xy @ vectors, test.power)

    @property
    def noise_deviation(self) -> float:
        """σ, or where the noise is of another kind, the root mean square of y − x."""
        if self.source.sigma is not None:
            return self.source.sigma
        b = self.basis
        energy = b.z.sum() - 2 * (b.cross * b.vectors).sum() + b.power
        return max(float(energy) / self.source.n - self.source.target_sigma**2, 0.0) ** 0.5

    def pca_gains(self) -> Tensor:
        """The PCA estimator's f: rank d if the data has one, or what the noisy spectrum shows."""
        z, sigma = self.basis.z, self.noise_deviation
        gains = torch.zeros_like(z)
        if self.source.rank is not None:
            gains[-self.source.rank :] = 1 / (1 + sigma**2)
        else:
            rule = theory.spiked_pca(self.samples / self.source.n, sigma)
            kept = z > rule.threshold
            gains[kept] = torch.as_tensor(rule.gain(z[kept].cpu().numpy()), device=z.device)
        return gains * (z > 0)
