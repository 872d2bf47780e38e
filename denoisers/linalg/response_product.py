"""Products of a complex matrix for each frequency with spectra (frequency, channel, batch)."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from denoisers.linalg.gram import AVX512
from denoisers.linalg.memory import in_strips

_PLAIN = ([0, 0], [1, 1], [1, 1])  # a convolution's padding, stride and dilation
LEAST_PACKED = 32  # rows and columns; smaller matrices gain nothing


def is_followed(*tensors: Tensor) -> bool:
    """Whether a derivative, `vmap` or a trace must see every operation on these."""
    traced = torch.jit.is_tracing() or torch.compiler.is_compiling()
    if traced or torch._C._are_functorch_transforms_active():
        return True
    return any(each.requires_grad or unpack_dual(each).tangent is not None for each in tensors)


def multiply(matrices: Tensor, spectrum: Tensor, adjoint: bool = False) -> Tensor:
    if matrices.shape[-2 if adjoint else -1] == 1:
        factors = matrices.mH if adjoint else matrices
        return in_strips(torch.mul, factors, spectrum, axis=0, size=spectrum.numel())
    # Conjugating the thin factor spares a copy of the matrices.
    rows = spectrum.mT.contiguous()
    return (rows.conj() @ matrices).mH.resolve_conj() if adjoint else (rows @ matrices.mT).mT


class PackedMatrices:
    """`multiply` by (frequency, rows, columns) matrices that never change, with no gradient.

    In single precision this is a 1×1 convolution with a group for each frequency. oneDNN then
    reads the matrices in order and with AVX-512, about twice as fast as MKL's complex product.
    """

    def __init__(self, matrices: Tensor, adjoint: bool = False) -> None:
        self._held, self._adjoint = matrices.detach().resolve_conj(), adjoint
        matrices = self._held.mH if adjoint else self._held
        self.shape = count, rows, columns = matrices.shape
        suits = AVX512 and matrices.is_cpu and matrices.dtype == torch.complex64
        if suits and min(rows, columns) >= LEAST_PACKED:
            filters = torch.view_as_real(matrices.resolve_conj()).mT.reshape(-1, columns, 1, 1)
            self._held = torch.ops.mkldnn._reorder_convolution_weight(
                filters.contiguous(), *_PLAIN, count, [1, count * columns, 1, 2]
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """oneDNN's layout can be neither copied nor pickled."""
        if not self._held.is_mkldnn:
            return type(self), (self._held, self._adjoint)
        parts = self._held.to_dense().view(*self.shape[:2], 2, -1)
        return type(self), (torch.complex(*parts.unbind(2)),)

    def __matmul__(self, spectrum: Tensor) -> Tensor:
        """(frequency, columns, batch) → (frequency, rows, batch)."""
        if not self._held.is_mkldnn:
            return multiply(self._held, spectrum, self._adjoint)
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
