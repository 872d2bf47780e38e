"""VAMP on the conv source, an iteration an epoch, and the priors that it can be given."""

from dataclasses import astuple, dataclass
from math import ceil
from pathlib import Path

import torch
from torch import Tensor, nn

from denoisers.data.conv import Conv
from denoisers.data.source import Convolution, Source
from denoisers.errors import UserError
from denoisers.layers.priors import MixturePrior, NetworkPrior, SoftThreshold, SparsePrior
from denoisers.layers.restorer import Restorer
from denoisers.layers.storable import StorableLayer
from denoisers.layers.vamp import ITERATIONS, VampDeconv, VampState
from denoisers.linalg.moments import Pairs
from denoisers.linalg.response import Grid
from denoisers.models.deconv_solvers import by_frequency
from denoisers.models.estimators import Estimator
from denoisers.restoring.loading import load

_COMPONENTS, _USUAL_VALUES = 8, 2**15  # of the learned prior, and of its training set


@dataclass(frozen=True)
class VampDeconvolver(Estimator):
    """A VAMP iteration an epoch. `eigenvalues` are HᴴH's, as (T, n_x)."""

    problem: Convolution
    eigenvalues: Tensor
    prior: StorableLayer


def _chosen_prior(name: str, signals: int | None, source: Conv) -> StorableLayer:
    if name == "sparse":
        return SparsePrior(source.density, source.signal_var)
    if name == "soft_threshold":
        return SoftThreshold()
    if name == "learned":
        count = signals or ceil(_USUAL_VALUES / source.shape[1])
        source.require_memory(48 * _COMPONENTS * count * source.shape[1], "`prior_signals`")
        mixture = MixturePrior(_COMPONENTS, source.kernel.is_complex())
        return mixture.fit(source.clean_rows(count), source.signal_var)
    if not Path(name).expanduser().exists():
        raise UserError(
            f"`prior` must be sparse, soft_threshold, learned or a checkpoint; {name} is none"
        )
    return _stored_prior(name, source.kernel.is_complex()).to(source.device)


def _stored_prior(path: str, is_complex: bool) -> StorableLayer:
    model = load(path)
    network, layout = model.network, model.layout
    if isinstance(network, VampDeconv):
        if network.prior.settings.get("is_complex", is_complex) != is_complex:
            raise UserError(f"`prior` was learned with `complex`={str(not is_complex).lower()}")
        return network.prior
    if not (layout.axes == "T" and layout.channels == 1 and model.sigma):
        raise UserError("`prior` must be a denoiser of single-channel signals in white noise")
    assert isinstance(network, StorableLayer)  # `load` builds no other unless it is named
    return NetworkPrior(network, astuple(layout), tuple(model.units), model.sigma)


class VampSolver(nn.Module):
    """Runs `VampDeconv` on the test and training pairs together."""

    epochs = ITERATIONS
    done: Tensor

    def __init__(self, source: Source, prior: str, prior_signals: int | None) -> None:
        super().__init__()
        if not isinstance(source, Conv):
            raise UserError("`solver` vamp needs a random kernel, as the conv source has")
        self._layout, self.grid = source.layout, Grid(source.shape[1:], real=False)
        nx, ny = source.shape[0], len(source.kernel)
        values = source.n * (2 * ny + min(nx, ny)) + 16 * source.n * source.samples
        source.require_memory(8 * values, "VAMP at this `ny`, `delta`, `length` and `samples`")
        denoiser = _chosen_prior(prior, prior_signals, source)
        self.problem = problem = source.convolution()
        self.layer = VampDeconv(problem.kernel, problem.sigma or 0.0, denoiser)
        y, self._targets = Pairs.join([problem.test, problem.train])
        self._observed, state = self.layer.start(y, factorise=True)  # theory needs S²
        done = torch.zeros((), dtype=torch.long, device=y.device)
        for name, value in (state._asdict() | {"done": done}).items():
            self.register_buffer(name, value)

    def step(self) -> None:
        state = VampState(*map(self.get_buffer, VampState._fields))
        for name, value in self.layer.step(self._observed, state)._asdict().items():
            setattr(self, name, value)
        self.done += 1

    def errors(self) -> Tensor:
        residual = self.grid.transform(self.get_buffer("estimate") - self._targets)
        return by_frequency(residual, [len(self.problem.test.y), len(self.problem.train.y)])

    def lam(self) -> None:
        """Each signal has its own, at each iteration."""

    def restorer(self) -> Restorer:
        self.layer.iterations = int(self.done)
        return Restorer(self.layer, self._layout)

    def estimator(self) -> VampDeconvolver:
        return VampDeconvolver(self.problem, self.layer.basis.all_eigenvalues(), self.layer.prior)
