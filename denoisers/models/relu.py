"""A matrix followed by a ReLU."""

from typing import Annotated, Any

import torch
from torch import Tensor

from denoisers.data.least_squares import LeastSquares
from denoisers.data.source import Source
from denoisers.layers import networks
from denoisers.layers.restorer import Restorer
from denoisers.models.denoiser import Loop
from denoisers.models.direct_solver import DirectSolver
from denoisers.models.estimators import RectifiedFit
from denoisers.models.matrix import MatrixDenoiser
from denoisers.models.network import Network, Solver
from denoisers.models.optimizer import OptimizerChoice
from denoisers.models.training import Training
from denoisers.settings import checks_settings, one_of

_START_SCALE = 0.1  # from zero there would be no gradient


class Relu(MatrixDenoiser):
    """ReLU(Wy). On data with a mean it has a bias, and gives the uncentred output.

    On Gaussian data it is trained as a linear model is, which the theory covers. On other data,
    or with another optimiser than SGD, it is trained as a network is.
    """

    @checks_settings
    def __init__(
        self,
        source: Source,
        start: Annotated[str, one_of("pca", "random")],
        solver: Solver = "gd",
        **training: Any,
    ) -> None:
        settings, known = Training(**training), source.known_covariance
        plain = known and source.gaussian and OptimizerChoice(settings).kind is torch.optim.SGD
        usual = (
            {"batch_size": None} if plain else Network.usual | {"steps": 3000, "epoch_steps": 100}
        )
        super().__init__(source, settings.or_else(**usual), validates=source.covariance is None)
        units = source.units._replace(x_mean=0.0)
        with source.device:
            self.restorer = Restorer(networks.Rectified(source.n), source.layout, units)
        self._start(start == "pca")
        if known and plain:
            self.optimizer.or_else(lr=self.auto_rate(known.spectrum, self.optimizer.penalty))
        else:
            self.loss_scale, self.warm_up = 1 / (source.n * units.x_scale**2), Network.warm_up
            self.optimizer.or_else(lr=Network.auto_lr, weight_decay=0.0)

    @torch.no_grad()
    def _start(self, from_pca: bool) -> None:
        source, layer, units = self.source, self.restorer.network, self.restorer.units
        assert isinstance(layer, networks.Rectified)
        self._scale: float | None = _START_SCALE
        drawn = source.stream("start").normal(source.n, source.n)
        layer.weight.copy_(drawn * _START_SCALE / source.n**0.5)
        layer.bias.requires_grad_(source.known_covariance is None)
        if from_pca or layer.bias.requires_grad:
            problem = LeastSquares.of(source, self.fitted if self.held_out else None)
            if from_pca and (gains := problem.pca_gains()).any():
                layer.weight.copy_(problem.basis.weight(torch.zeros_like(gains), gains))
                self._scale = None
            y_mean, x_mean = problem.means
            centre = self.restorer.standardise(y_mean).float()
            layer.bias.copy_(x_mean / units.x_scale - layer.weight @ centre)

    def prepare(self, loop: Loop) -> None:
        super().prepare(loop)
        lam = self.optimizer.penalty
        self.describe(loop, lambda descent: RectifiedFit(self.samples, lam, descent, self._scale))
        if self.solves_epochs:
            self.solver = DirectSolver(self, lam, rectified=True)

    def test_error(self) -> Tensor:
        known = self.source.known_covariance
        if known is None or self.source.kurtosis is None:
            return super().test_error()
        # For data symmetric about zero, exactly half of the time the output is cut to nothing.
        return (self.source.variance + known.error(self.matrix().detach())) / 2
