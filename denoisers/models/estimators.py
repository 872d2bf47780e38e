"""How a model describes its estimator, so that the theory can be asked about that very one."""

from dataclasses import dataclass

from torch import Tensor

from denoisers.data.least_squares import LeastSquares
from denoisers.data.source import Convolution
from denoisers.layers.networks import RandomFeatures


@dataclass(frozen=True)
class Estimator:
    """One for which no formula is known. It still gets the baselines."""


@dataclass(frozen=True)
class LinearFit(Estimator):
    """Least squares with penalty `lam`: by full-batch descent at `lr`, or exact if that is None.

    With `pca`, descent starts from the PCA estimator, and the exact fit is that estimator.
    `departure` says how the training differs from all this, if it does.
    """

    problem: LeastSquares
    lam: float
    lr: float | None = None
    pca: bool = False
    features: RandomFeatures | None = None
    departure: str | None = None

    @property
    def is_pca_estimator(self) -> bool:
        return self.pca and self.lr is None


@dataclass(frozen=True)
class RectifiedFit(Estimator):
    """ReLU(Wy)."""


@dataclass(frozen=True)
class Deconvolver(Estimator):
    """Ridge deconvolution from `lam`. `eigenvalues` of HᴴH are for a measured kernel."""

    problem: Convolution
    solver: str
    lam: float
    eigenvalues: Tensor | None
