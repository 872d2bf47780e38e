"""What `fit` and `load` return."""

import os
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from denoisers.errors import UserError
from denoisers.io import checkpoint
from denoisers.io.recording import Recording
from denoisers.layers.layout import KINDS, Layout
from denoisers.layers.restorer import Restorer
from denoisers.layers.unet import UNet
from denoisers.noise.measurement import MeasuredNoise
from denoisers.report.summary import summary
from denoisers.restoring.noise_level import as_plain_noise, measure_frame, restore_at, white_level
from denoisers.restoring.noisy_frames import on_levelled, restore_noisy
from denoisers.restoring.quality import require_within_span
from denoisers.restoring.stored_network import stored
from denoisers.settings import AUTO, DEVIATION, NULL

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

Sigma = float | str | None
_VALUES_AT_ONCE = 2**22
_SAME_LEVEL = 1.15  # a measured σ within this factor of the trained one counts as that one


class FittedModel(Restorer):
    """A trained model: an `nn.Module` that restores arrays and tensors of any size.

    Attributes:
        result: The run's figures, as in result.json.
        sigma: The deviation of the white noise that it was trained on; None for other noise.
        measures: Whether it measures each input's noise when it is not told the level.
        noise: What was measured in its training data, if it learned from noisy data alone. It
            then also measures each input's gain and correlation, and leaves a clean input as it is.

    Example:
        model = denoisers.fit(clean, sigma=0.1)
        restored = model(noisy)
        model.save("model.ckpt")
    """

    shows_progress = False  # within one input

    def __init__(
        self,
        restorer: Restorer,
        sigma: float | None,
        result: dict[str, Any],
        rows: list[dict[str, float]],
        measures: bool = True,
    ) -> None:
        super().__init__(restorer.network, restorer.layout, restorer.units)
        self.sigma, self.result, self.rows, self.measures = sigma, result, rows, measures
        self.noise: MeasuredNoise | None = None
        self.levels_used: list[float] = []
        self.eval().requires_grad_(False)

    def forward(self, y: Any, sigma: Any = None, axes: str | None = None, psf: Any = None) -> Any:
        """Restores `y`.

        Args:
            y: An array, a tensor, or a list of them. 8-bit and 16-bit integers span 0 to 1.
            sigma: The deviation of its noise, in those units. It is measured if not given.
            axes: A letter for each axis, such as "HWC" or "NT", where the shape misleads.
            psf: A blur to undo, as an array or a file, with this model as the prior.

        Returns:
            The same type, shape and units. Gradients reach a floating-point tensor, unless there
            is a `psf`.
        """
        if psf is not None:
            from denoisers.restoring.deblurrer import Deblurrer  # which is built on this class

            return Deblurrer(psf, self)(y, sigma, axes)
        if torch.jit.is_tracing():
            raise UserError("a trace would be right at one size only; call the model itself")
        if isinstance(y, str | os.PathLike):
            raise UserError("a model takes arrays; the apply command restores files")
        if isinstance(y, list | tuple) and np.ndim(y[:1]) > 1:
            return [self(item, sigma, axes) for item in y]
        if isinstance(sigma, Tensor) and sigma.numel() > 1:  # deepinv gives one for each sample
            if sigma.numel() != len(y):
                raise UserError(f"`sigma` has {sigma.numel()} values for {len(y)} samples")
            parts = zip(y.split(1), sigma.flatten(), strict=True)
            return torch.cat([self(part, level, axes) for part, level in parts])
        sigma = sigma.item() if isinstance(sigma, Tensor) else sigma
        if isinstance(y, Tensor) and (y.is_floating_point() or y.is_complex()):
            return self._on_tensor(y, sigma, axes)
        array = y.cpu().numpy() if isinstance(y, Tensor) else np.asarray(y)
        if self.layout.patch is None:
            restored = self._on_tensor(torch.tensor(array, device="cpu"), sigma, axes).numpy()
        else:
            axes = axes or self._axes_of(array.shape)
            restored = self.on_recording(Recording.of_array("the input", array, axes), sigma)
        return torch.from_numpy(restored).to(y.device) if isinstance(y, Tensor) else restored

    def _on_tensor(self, y: Tensor, sigma: Sigma, axes: str | None) -> Tensor:
        if not y.isfinite().all():
            raise UserError("the input holds NaN or infinite values")
        if self.layout.patch is None:
            if axes:
                raise UserError("`axes` has no effect on multi-channel deconvolution")
            return self._on_frames(y, sigma)
        axes = axes or self._axes_of(y.shape)
        shape_only = Recording.of_array("the input", np.broadcast_to(False, y.shape), axes)
        self._require_kind(shape_only)
        if "C" not in shape_only.axes:
            return self._on_tensor(y[None], sigma, f"C{axes}")[0]
        order = sorted(range(y.ndim), key=lambda axis: "NCZHWT".index(shape_only.axes[axis]))
        arranged = y.permute(order)
        frames = arranged.reshape(-1, *arranged.shape[-1 - len(shape_only.space) :])
        restored = self._on_frames(frames, sigma).to(y.dtype).reshape(arranged.shape)
        return restored.permute(np.argsort(order).tolist())

    def on_recording(self, recording: Recording, sigma: Sigma = None) -> NDArray[Any]:
        """The restored recording, as an array like its `raw`."""
        self._require_kind(recording)
        span = recording.range[1] - recording.range[0]
        if isinstance(sigma, int | float) and recording.scale > 1:
            require_within_span(sigma, span, recording.scale)
        frames, kind = recording.frames, np.result_type(recording.raw.dtype, np.float32)
        restored, step = np.empty(frames.shape, kind), max(_VALUES_AT_ONCE // frames[0].size, 1)
        for some in (slice(start, start + step) for start in range(0, len(frames), step)):
            scaled = torch.from_numpy(np.divide(frames[some], recording.scale, dtype=kind))
            with torch.no_grad():
                restored[some] = self._on_frames(scaled, sigma).numpy()
        if recording.scale > 1:
            too_high = np.mean(np.abs(restored.ravel()[::97]) > 2) > 0.1
            peak = self.result.get("peak") or 1
            if too_high or (
                not self.sigma and peak * recording.scale < min(64, span * recording.scale / 4)
            ):
                raise UserError(
                    f"this model's output, in its targets' units, reaches {restored.max():.4g}, "
                    f"which {frames.dtype} cannot hold well; give the input as floating point"
                )
        return recording.stored(restored)

    def _axes_of(self, shape: tuple[int, ...]) -> str:
        return _usual_axes(shape, self.layout)

    def _require_kind(self, recording: Recording) -> None:
        if len(recording.space) < len(self.layout.axes):
            raise UserError(
                f"this model restores {KINDS[self.layout.axes]}, and the input was read as "
                f"{KINDS[recording.space]}; give `axes` with {self.layout.axes}"
            )

    def _on_frames(self, frames: Tensor, sigma: Sigma) -> Tensor:
        """Each of (frames, channels, *space) at its own noise level."""
        sigma, y = (DEVIATION | AUTO | NULL).read("sigma", sigma), self.like_weights(frames)
        if self.layout.patch and y.ndim - 2 > len(self.layout.space):  # slice by slice
            slices = self._on_frames(y.movedim(2, 1).flatten(0, 1), sigma)
            return slices.unflatten(0, (len(y), -1)).movedim(1, 2).to(frames.device)
        if self.noise and sigma in (None, "auto"):
            restore = partial(on_levelled, self)
            return restore_noisy(restore, frames, self.noise, self.result["repeats"])
        if not self.sigma:
            if sigma not in (None, "auto", self.sigma):
                raise UserError("`sigma` has no effect: this model was not trained on white noise")
            return super().forward(y).to(frames.device)
        measures = self.layout.cut and (sigma == "auto" or (sigma is None and self.measures))
        if measures or (isinstance(self.network, UNet) and sigma in (None, "auto")):
            return self._at_measured_levels(y).to(frames.device)
        level = self.sigma if sigma is None or isinstance(sigma, str) else sigma
        return self._at_levels(y, [level] * len(y)).to(frames.device)

    def _at_measured_levels(self, y: Tensor) -> Tensor:
        noises = list(map(measure_frame, y))
        self.levels_used = [self._rounded(white_level(each) if each else None) for each in noises]
        return as_plain_noise(partial(self._at_levels, levels=self.levels_used), y, noises)

    def _at_levels(self, y: Tensor, levels: list[float]) -> Tensor:
        """Each frame for white noise of its own deviation."""
        assert self.sigma
        if isinstance(self.network, UNet):
            if len(set(levels)) == 1:
                network = self.network.for_other_noise(levels[0] / self.sigma)
                return Restorer(network, self.layout, self.units)(y)
            scales = (y.new_tensor(levels) / self.sigma).view(-1, *[1] * (y.ndim - 1))
            return super().forward(y / scales) * scales
        if len(set(levels)) == 1:
            return restore_at(self, y, levels[0], self.sigma, self._spread)
        restored = torch.empty_like(y)
        for level in set(levels):
            these = [index for index, used in enumerate(levels) if used == level]
            restored[these] = restore_at(self, y[these], level, self.sigma, self._spread)
        return restored

    @property
    def _spread(self) -> float | None:
        """The signal's deviation: a risk is a mean squared error over its square."""
        mse, risk = self.result.get("test_mse"), self.result.get("test_risk")
        return (mse / risk) ** 0.5 if mse and risk else None

    def _rounded(self, measured: float | None) -> float:
        """To an eighth of an octave, so that frames with like noise go through together."""
        assert self.sigma
        if isinstance(self.network, UNet):  # which takes each frame's level as an input
            return measured or self.sigma
        ratio = 1.0 if measured is None else max(measured / self.sigma, 1e-3)
        same = 1 / _SAME_LEVEL < ratio < _SAME_LEVEL
        return self.sigma * (1.0 if same else 2 ** (round(8 * np.log2(ratio)) / 8))

    @cached_property
    def history(self) -> "pandas.DataFrame":
        """A row for each epoch: the `test`, `train` and `theory` risks, and the baselines."""
        import pandas

        return pandas.DataFrame(self.rows).rename_axis("epoch")

    def plot(self) -> "Figure":
        """The measured risk of each epoch beside the predicted one, as a matplotlib figure."""
        from denoisers.report.run_figures import curves

        return curves(self.rows, self.result.get("theory_method", ""))

    def content(self) -> dict[str, Any]:
        """What a checkpoint must hold for `load` to give this model back."""
        own_network = self.result.get("config", {}).get("model", {}).get("network")
        levels: dict[str, Any] = {"sigma": self.sigma, "measures": self.measures}
        levels |= {"noise": asdict(self.noise)} if self.noise else {}
        restorer = stored(self, own_network) | levels
        return {"restorer": restorer, "result": self.result, "history": self.rows}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `denoisers.load` and `denoisers apply`; in a folder, model.ckpt.

        It replaces a file only if `save` wrote that one too.
        """
        path = Path(path, "model.ckpt") if Path(path).is_dir() else Path(path)
        try:
            if path.exists() and "state_dict" in checkpoint.read(path):
                raise UserError("it holds a run's state")
        except UserError as error:
            raise UserError(f"{path} exists, and `save` did not write it") from error
        path.parent.mkdir(parents=True, exist_ok=True)
        checkpoint.write(self.content(), path)

    def __repr__(self) -> str:
        return summary(self.result) if "test_risk" in self.result else super().__repr__()


def _usual_axes(shape: tuple[int, ...], layout: Layout) -> str:
    """(..., channels, *space), or channels last where the shape can mean nothing else."""
    space, leading = layout.axes, len(shape) - len(layout.axes)
    if leading < 0:
        raise UserError(f"this model restores {KINDS[space]}; the input has shape {tuple(shape)}")
    if leading == 0:
        return space
    few = (1, 3, 4, layout.channels) if len(space) > 1 else {layout.channels} - {1}
    if shape[-1] in few and shape[-1] < min(shape[leading - 1 : -1]):
        return "N" * (leading - 1) + space + "C"
    if (
        len(space) > 1
        and shape[-1] < min(17, *shape[leading - 1 : -1])
        and shape[-1] != layout.space[-1]
    ):
        raise UserError(f"the shape {tuple(shape)} is ambiguous; give `axes`: {space}C or N{space}")
    return "N" * (leading - 1) + ("C" if layout.channels > 1 else "N") + space
