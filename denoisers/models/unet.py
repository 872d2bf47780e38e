"""The U-Net, sized and scheduled to suit its budget."""

from dataclasses import asdict, replace
from functools import partial
from math import ceil, prod
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor

from denoisers.data.augmentation import collage, scarcity, vary_contrast
from denoisers.data.crops import Crops
from denoisers.data.source import Source
from denoisers.layers import unet
from denoisers.layers.layout import Units
from denoisers.linalg.moments import Pairs
from denoisers.models.denoiser import Loop, Measurement
from denoisers.models.network import Network
from denoisers.models.recipe import USUAL_WORK, Recipe, work_in
from denoisers.models.soap import Soap
from denoisers.settings import AUTO, checks_settings, whole

_AMPLE_VALUES = 2**21  # with less data than this, the usual run is shortened
_SPARE_STEPS = 8  # a time limit must end the run even on a device so many times as fast as thought
_SMALLEST_MEASURED = 2**17


class UNet(Network):
    """Trains `layers.unet.UNet` with SOAP; docs/unet.md describes the settings.

    Args:
        source: The data: signals, images or volumes.
        width: Features at half resolution; "auto" suits them to the time limit and the channels.
        depth: Gated blocks in each of three stages, or "auto".
        **training: The fields of `Training`.

    Example:
        model = denoisers.fit(clean, sigma=(5 / 255, 50 / 255), model="unet", time=60)
    """

    auto_weight_decay = 0.05
    usual: ClassVar[dict[str, Any]] = {"optimizer": Soap, "schedule": "linear", "batch_size": 16}

    @checks_settings
    def __init__(
        self,
        source: Source,
        width: Annotated[Any, whole(1, 1024) | AUTO],
        depth: Annotated[Any, whole(1, 32) | AUTO],
        **training: Any,
    ) -> None:
        sizes = {"width": width, "depth": depth, "batch_size": training.get("batch_size", "auto")}
        self._chosen = {name: size for name, size in sizes.items() if size != "auto"}
        super().__init__(source, None, 0, **training)
        self._varies = bool(source.typical_sigma and self.crops and self.crops.needs_noise)
        # A collage is a plausible picture, but no plausible heartbeat, digit or tissue.
        pictures = source.layout.cut and source.layout.axes == "HW"
        self._scarcity = scarcity(source.samples * source.n) * pictures
        # In bfloat16, oneDNN's gradients are wrong where a volume has halved to two slices.
        self.suits_bfloat16 = len(source.layout.space) < 3 or source.layout.space[0] > 8

    def prepare(self, loop: Loop) -> None:
        source, given, patch = self.source, self.settings, self.source.layout.patch or ()
        if loop.seconds is not None and given.steps is None:
            work = work_in(loop.seconds, source.device) * loop.processes
        elif given.steps is None:
            # So short a run cannot overfit, and validation would take much of one image.
            if self._varies and self._scarcity > 0.5 and not (given.validation or self.watched):
                self._train_on_all()
            work = USUAL_WORK * min(self.samples * source.n / _AMPLE_VALUES, 1) ** 0.5
        else:  # a sweep over steps must not change the network too
            work = USUAL_WORK
        spare_cores = bool(loop.seconds) and torch.get_num_threads() > 1
        recipe = replace(Recipe.within(work, patch, spare_cores), **self._chosen)
        recipe = replace(recipe, batch_size=recipe.batch_size or self.samples)
        # A network that is made larger by hand trains for as many steps, and so for longer.
        paced = recipe if loop.seconds else Recipe.within(work, patch)
        steps = given.steps or max(round(work / paced.step_work), 20)
        epoch_steps = given.epoch_steps or ceil(steps / (10 if steps > 2000 else 5))
        by_clock = loop.seconds is not None and given.steps is None and loop.processes == 1
        spare = _SPARE_STEPS if by_clock else 1
        self.settings = replace(
            given,
            steps=steps * spare,
            epoch_steps=epoch_steps,
            batch_size=recipe.batch_size,
        )
        self.optimizer.or_else(lr=recipe.rate(steps) if self.optimizer.kind is Soap else 2e-3)
        # Measuring is to take only a few percent of the run.
        trained = epoch_steps * recipe.batch_size * prod(recipe.crop)
        self._test_rows = max(max(trained // 16, _SMALLEST_MEASURED) // source.n, 16)
        self._measured_rows = min(self._measured_rows, max(self._test_rows // 2, 16))
        self._loop, self._spare = loop, spare
        usual = replace(Recipe.within(USUAL_WORK, patch), **self._chosen)
        usual = replace(usual, batch_size=usual.batch_size or self.samples)
        self.width = usual.width
        self._equivalent_steps = given.steps or int(round(work / usual.step_work, -1))
        self._build(recipe)

    def _train_on_all(self) -> None:
        self.held_out, self.samples, self.crops = 0, self.source.samples, self.source.crops(0)
        self.__dict__.pop("_split", None)

    @property
    def equivalent_steps(self) -> int:
        """With `steps` set, the network is the usual one, whatever this run's is."""
        return self._equivalent_steps

    @property
    def expected_epochs(self) -> int:
        return ceil(self.epochs / self._spare)

    def _build(self, recipe: Recipe) -> None:
        source, (channels, *space) = self.source, recipe.crop
        source.require_memory(recipe.memory, "`width`, `depth` and `batch_size`")
        white = source.typical_sigma
        units, sigma = (Units(), white) if white else _units_and_level(self.fitted.rows(slice(256)))
        layer = partial(
            unet.UNet, channels, len(space), recipe.width, recipe.depth, sigma, bool(white)
        )
        self.recipe = recipe
        self.crop = source.layout.patch if self.crops is None else recipe.crop
        self.adopt(layer, unet.reach_of(recipe.depth), units)
        self.loss_scale = 1 / (prod(self.crop or ()) * (sigma * units.x_scale) ** 2)
        super().prepare(self._loop)

    def _to_typical_level(self, pairs: Pairs) -> Tensor:
        """The factor that scales each pair's noise to the one level that the network is set to.

        The network is indifferent to scale, so that is the same as telling it the pair's level.
        """
        level = (pairs.y - pairs.x).square().mean(1, keepdim=True).sqrt()
        return (self.source.typical_sigma or 1) / level.clamp(min=1e-20)

    def cropped(self, crops: Crops, number: int) -> Pairs:
        pairs = super().cropped(crops, number)
        if not self._varies:
            return pairs
        stream = self.source.stream("contrast", number)
        x = vary_contrast(pairs.x.unflatten(1, self.crop), stream)
        if self._scarcity:
            x = collage(x, self._scarcity / 2, self.source.units.y_scale, stream)
        return Pairs(pairs.y - pairs.x + x.flatten(1), x.flatten(1))

    def batch(self, number: int) -> Pairs:
        pairs = super().batch(number)
        if self.source.sigma_range is None:
            return pairs
        factor = self._to_typical_level(pairs)  # which also gives every level an equal say
        return Pairs(pairs.y * factor, pairs.x * factor)

    def residual(self, pairs: Pairs) -> Tensor:
        if self.source.sigma_range is None:
            return super().residual(pairs)
        factor = self._to_typical_level(pairs)
        return super().residual(Pairs(pairs.y * factor, pairs.x * factor)) / factor

    def validate_early(self) -> None:
        """It does not overfit within a few steps, as a model of whole rows does."""

    def test_error(self) -> Tensor:
        return self.error_on(self.source.test.rows(slice(self._test_rows)))

    def outcome(self) -> tuple[Measurement, dict[str, Any]]:
        self._test_rows = self.source.test_samples  # the result is of all the test data
        measured, facts = super().outcome()
        return measured, facts | {"width": self.recipe.width, "depth": self.recipe.depth}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["recipe"] = asdict(self.recipe)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if (recipe := Recipe(**checkpoint["recipe"])) != self.recipe:  # begun on another machine
            self.settings = replace(self.settings, batch_size=recipe.batch_size)
            self._build(recipe)
        super().on_load_checkpoint(checkpoint)


def _units_and_level(pairs: Pairs) -> tuple[Units, float]:
    """Units in which y is x plus noise, whatever gain lies between them; and that noise's level."""
    y, x = (side.double() for side in pairs)
    y_mean, x_mean, y_scale = float(y.mean()), float(x.mean()), float(y.std()) or 1.0
    y, x = (y - y_mean) / y_scale, x - x_mean
    gain = float((y * x).sum() / x.square().sum().clamp(min=1e-300)) or 1 / y_scale
    return Units(y_mean, y_scale, x_mean, 1 / gain), max(float((y - gain * x).std()), 1e-3)
