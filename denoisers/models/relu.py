"""A matrix followed by a ReLU."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from denoisers.data.least_squares import LeastSquares
from denoisers.data.source import Source
from denoisers.layers import networks
from denoisers.layers.restorer import Units
from denoisers.models.estimators import RectifiedFit
from denoisers.models.network import Network


class Relu(Network):
    """ReLU(Wy). On data with a mean it has a bias, and gives the uncentred output."""

    estimator = RectifiedFit()

    def __init__(self, source: Source, start: str, **training: Any) -> None:
        source.require_rows()
        super().__init__(source, partial(self._started, source, start), None, **training)

    def units(self) -> Units:
        return self.source.units._replace(x_mean=0.0)

    def _started(self, source: Source, start: str) -> nn.Module:
        """From zero there would be no gradient."""
        units, layer = self.units(), networks.Rectified(source.n).to(source.device)
        with torch.no_grad():
            layer.weight.copy_(
                source.stream("start").normal(source.n, source.n) * 0.1 / source.n**0.5
            )
            if start == "pca" or source.covariance is None:
                problem = next(LeastSquares.nested(source, [source.samples]))
                basis = problem.basis
                if start == "pca" and (gains := problem.pca_gains()).any():
                    layer.weight.copy_(basis.weight(torch.zeros_like(gains), gains))
                centre = ((basis.means.y - units.y_mean) / units.y_scale).float()
                layer.bias.copy_(basis.means.x / units.x_scale - layer.weight @ centre)
        layer.bias.requires_grad_(source.covariance is None)
        return layer

    def test_error(self) -> Tensor:
        if self.source.covariance is None:
            return super().test_error()
        # For data symmetric about zero, exactly half of the time the output is cut to nothing.
        linear = self.source.covariance.error(
            self.restorer.get_parameter("network.weight").detach()
        )
        return (self.source.variance + linear) / 2
