"""Ridge at any λ with no factorisation: a polynomial in G = HHᴴ stands in for (G + λ)⁻¹."""

from dataclasses import replace

import torch
from torch import Tensor

from denoisers.linalg.response import Grid, Response, overlap_save
from denoisers.linalg.response_gram import grams
from denoisers.linalg.response_product import PackedMatrices

_TOLERANCE = 0.001  # the share by which the unbiased estimate's error may pass exact ridge's
_MOST_NODES = 18
_LEAST_COMPONENT = 0.02  # of a node's eigenvector, at its ends; a smaller one marks an outlier


class PolynomialRidge:
    """For fewer outputs than inputs. It serves VAMP as `SingularBasis` does.

    Lanczos's method on one random probe gives G's spectrum as a Gauss quadrature, and the
    polynomials that are orthogonal over it. G is a convolution with 2k − 1 lags on the smaller
    side, so a product with it costs a fraction of one with H and Hᴴ.

    Attributes:
        is_accurate: Whether a low degree will do. If not, nothing else here may be used.
        eigenvalues: The quadrature's nodes, as (node, 1).
    """

    def __init__(self, kernel: Tensor, grid: Grid) -> None:
        (ny, nx, k), (length,) = kernel.shape, grid.size
        self.grid, self._response, self._delta = grid, Response(kernel, grid), ny / nx
        self._blocks = replace(grid, size=(4 * k if 6 * k <= length else length,))
        self._gram = PackedMatrices(torch.cat(list(grams(self._response.on(self._blocks)))))
        seeded = torch.Generator().manual_seed(0)
        probe = torch.randn(1, ny, length, generator=seeded, device="cpu").sign()
        dtype = grid.precision if grid.real else grid.precision.to_complex()
        self.is_accurate = self._find_spectrum(probe.to(kernel.device, dtype) / probe.norm())

    def _times_gram(self, signal: Tensor) -> Tensor:
        reach = self._response.taps[0] - 1
        return overlap_save(self._gram.__matmul__, signal, self._blocks, [(reach, reach)])

    def _find_spectrum(self, probe: Tensor) -> bool:
        jacobi = torch.zeros(_MOST_NODES + 1, _MOST_NODES + 1, dtype=torch.float64, device="cpu")
        before, coupling = probe, 0.0
        for size in range(1, _MOST_NODES + 1):
            image = self._times_gram(probe).sub(before, alpha=coupling)
            jacobi[size - 1, size - 1] = centre = float((probe.conj() * image).sum().real)
            coupling = float(image.sub_(probe, alpha=centre).norm())
            if not coupling > 0:
                return False
            self._jacobi = jacobi[:size, :size]
            nodes, self._vectors = torch.linalg.eigh(self._jacobi)
            if nodes[0] <= 0 or self._vectors[[0, -1]].abs().min() < _LEAST_COMPONENT:
                return False
            # λ = 0 is the hardest case. Its least mean of (1 − v·polynomial)² is 1/`reach`.
            at_zero = self._vectors @ (self._vectors[-1] / nodes)
            reach = (at_zero / at_zero[0]).square().sum()
            if _TOLERANCE * (1 - self._delta) * reach > 1:
                self.eigenvalues = nodes[:, None].to(probe.real)
                self._shares = self._delta * self._vectors[0, :, None].square().to(probe.real)
                return True
            jacobi[size, size - 1] = jacobi[size - 1, size] = coupling
            before, probe = probe, image.div_(coupling)
        return False

    def observe(self, y: Tensor) -> Tensor:
        """What `residual` takes, from signals (batch, n_y, T)."""
        return y

    def residual(self, observed: Tensor, guess: Tensor) -> Tensor:
        """y − H·guess."""
        return observed - self._response.filter(guess) if guess.any() else observed

    def power(self, residual: Tensor) -> Tensor:
        """Its energy for each value of the input: (batch,)."""
        return self._delta * residual.norm(dim=(1, 2)).square() / residual[0].numel()

    def mean(self, values: Tensor) -> Tensor:
        """Of values at `eigenvalues`, over all directions of the input: (batch,)."""
        return (values * self._shares).sum(0)

    def ridge(self, residual: Tensor, lam: Tensor) -> tuple[Tensor, Tensor]:
        """Hᴴ·gain(G)·residual, and that gain at `eigenvalues`: nearly 1/(v + λ), for each λ."""
        weights = self._coefficients(lam.double().cpu())
        gain = (self._vectors / self._vectors[0])[: len(weights)].T @ weights
        weights, jacobi = weights.to(lam)[..., None, None], self._jacobi.tolist()
        before, term, total = residual, residual, weights[0] * residual
        for j, weight in enumerate(weights[1:]):  # Lanczos's own recurrence
            image = self._times_gram(term).sub(term, alpha=jacobi[j][j])
            image.sub_(before, alpha=jacobi[j][j - 1] if j else 0)
            before, term = term, image.div_(jacobi[j][j + 1])
            total.addcmul_(weight, term)
        return self._response.filter(total, adjoint=True), gain.to(lam)

    def _coefficients(self, lam: Tensor) -> Tensor:
        """(degree, batch): for each λ, the best polynomial of the least degree that will do.

        The unbiased estimate's error is 1/mean(v·gain) − 1 times its input's, if the gain is the
        least-squares fit to 1/(v + λ) with the weight v(v + λ).
        """
        jacobi = self._jacobi
        factor = torch.linalg.cholesky(jacobi @ jacobi + lam[:, None, None] * jacobi)
        parts = torch.linalg.solve_triangular(factor, jacobi[:, :1], upper=False)
        errors = 1 / (self._delta * parts.square().cumsum(1)) - 1
        # The quadrature is exact for all but the highest degree, which only sets the bar.
        degrees = (errors > (1 + _TOLERANCE) * errors[:, -1:]).sum(1, keepdim=True)
        degrees = degrees.clamp(max=len(jacobi) - 2)
        parts = parts * (torch.arange(len(jacobi), device="cpu")[:, None] <= degrees)
        weights = torch.linalg.solve_triangular(factor.mT, parts, upper=True)
        return weights[:, : int(degrees.max()) + 1, 0].T
