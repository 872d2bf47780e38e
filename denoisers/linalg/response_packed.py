"""A complex matrix for each frequency, laid out once for many products."""

from typing import Any

import torch
from torch import Tensor

from denoisers.linalg.gram import AVX512
from denoisers.linalg.response import multiply

_PLAIN = ([0, 0], [1, 1], [1, 1])  # a convolution's padding, stride and dilation
_LEAST_SIDE = 16


class PackedMatrices:
    """`multiply` by (frequency, rows, columns) matrices that never change, with no gradient.

    In single precision this is a 1×1 convolution with a group for each frequency. oneDNN then
    reads the matrices in order and with AVX-512, about twice as fast as MKL's complex product.
    """

    def __init__(self, matrices: Tensor) -> None:
        self.shape = count, rows, columns = matrices.shape
        suits = AVX512 and matrices.is_cpu and matrices.dtype == torch.complex64
        self._held = matrices = matrices.detach().resolve_conj()
        if suits and min(rows, columns) >= _LEAST_SIDE:
            filters = torch.view_as_real(matrices).mT.reshape(-1, columns, 1, 1)
            self._held = torch.ops.mkldnn._reorder_convolution_weight(
                filters, *_PLAIN, count, [1, count * columns, 1, 2]
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """oneDNN's layout can be neither copied nor pickled."""
        matrices = self._held
        if matrices.is_mkldnn:
            matrices = torch.complex(*matrices.to_dense().view(*self.shape[:2], 2, -1).unbind(2))
        return type(self), (matrices,)

    def __matmul__(self, spectrum: Tensor) -> Tensor:
        """(frequency, columns, batch) → (frequency, rows, batch)."""
        if not self._held.is_mkldnn:
            return multiply(self._held, spectrum)
        count, _, batch = spectrum.shape
        parts = torch.view_as_real(spectrum.resolve_conj()).permute(3, 2, 0, 1)
        pixels = parts.reshape(1, 1, 2 * batch, -1).contiguous().movedim(3, 1)
        products = torch.ops.mkldnn._convolution_pointwise(
            pixels, self._held, None, *_PLAIN, count, "none", [], ""
        )
        of_real, of_imaginary = torch.view_as_complex(
            products.movedim(1, 3).view(2, batch, count, -1, 2)
        )
        return of_real.add_(of_imaginary, alpha=1j).permute(1, 2, 0)
