"""Training by descent, on pairs that stay on the device."""

import copy
from collections.abc import Callable
from functools import cached_property
from math import ceil, prod
from typing import Any, ClassVar

import torch
from lightning.pytorch.callbacks import Timer
from torch import Tensor

from denoisers.data.batches import Batches
from denoisers.data.source import Source
from denoisers.data.stream import seed_globally
from denoisers.errors import UserError
from denoisers.layers.restorer import Restorer
from denoisers.linalg.moments import Pairs
from denoisers.models import flops
from denoisers.models.best_weights import BestWeights
from denoisers.models.denoiser import Denoiser, Loop, Measurement
from denoisers.models.losses import choose_loss, weighted
from denoisers.models.optimizer import OptimizerChoice
from denoisers.models.schedule import Schedule
from denoisers.models.training import Training

_VALIDATION_SHARE = 0.1
_TIE = 0.4  # about the scatter between two such estimates, for one value, in units of σ²
_MEASURED_VALUES = 2**19  # of the pairs on which validation and training errors are read
# Little data is overfitted within a few passes, long before the first epoch ends.
EARLY_STEPS = (1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128)


class GradientDenoiser(Denoiser):
    """A subclass sets `restorer`, and the optimiser's `lr` where the settings leave it open."""

    restorer: Restorer
    loss_scale = 1.0
    warm_up = 0.0
    usual: ClassVar[dict[str, Any]] = {"schedule": "constant"}  # for settings left to the model

    def __init__(self, source: Source, training: Training, validates: bool) -> None:
        super().__init__(source)
        source.require_rows()
        self.settings = training.or_else(**self.usual)
        self.optimizer, self.loss = (
            OptimizerChoice(self.settings),
            choose_loss(training.loss, source),
        )
        self._measured_rows = max(_MEASURED_VALUES // source.n, 16)
        usual = min(_VALIDATION_SHARE, self._measured_rows / source.samples) * validates
        share = usual if training.validation is None else training.validation
        self.held_out = min(max(int(share * source.samples), share > 0), source.samples - 1)
        self.samples = len(self._split[0].y) if self.held_out else source.samples
        self.per_pass = ceil(self.samples / (self.settings.batch_size or self.samples))
        self.best: BestWeights | None = None
        self.crop = source.layout.patch  # the shape of a batch's samples
        self.steps_done = 0
        self._validated: Tensor | None = None

    @cached_property
    def _split(self) -> tuple[Pairs, Pairs | None]:
        """Validation pairs come out of the N training pairs."""
        clean = self.source.pairs("train", self.source.samples)
        noisy = self.source.noisy_targets(clean)
        pairs = clean if self.source.redraw_noise else noisy  # then each batch adds its own
        if not self.held_out:
            return pairs, None
        to_fit, to_hold = self.source.validation_split(self.held_out)
        return pairs.rows(to_fit), noisy.rows(to_hold)

    @property
    def fitted(self) -> Pairs:
        return self._split[0]

    @property
    def validation(self) -> Pairs | None:
        if not self.held_out or (held := self._split[1]) is None:
            return None
        return held if self.settings.validation else held.rows(slice(self._measured_rows))

    def batches_of(self, pairs: Pairs) -> Batches:
        shuffled = self.settings.batches != "independent"
        return Batches(self.source, pairs, self.settings.batch_size, shuffled)

    @cached_property
    def batches(self) -> Batches:
        return self.batches_of(self.fitted)

    def prepare(self, loop: Loop) -> None:
        steps, name = self.settings.steps, str(self.settings.schedule)
        self.epoch_steps = min(self.settings.epoch_steps or self.per_pass, steps or 10**18)
        self.schedule = Schedule.within(
            loop, name, self.warm_up, steps, self.epoch_steps, self.default_epochs
        )
        self.epochs, self.max_steps = self.schedule.epochs, self.schedule.last_step
        self.restorer.to(self.source.device, torch.float32)
        self.best = BestWeights(self.restorer, self.source.device) if self.held_out else None
        self.predict: Callable[[Tensor], Tensor] = self.restore_batch
        if self.settings.compile:
            self.predict = torch.compile(self.restore_batch)

    def restore_batch(self, y: Tensor) -> Tensor:
        return self.restore_rows(y)

    def restore_rows(self, y: Tensor) -> Tensor:
        return self.restorer.on_rows(y)

    def penalty(self) -> Tensor | float:
        return 0.0

    def batch(self, number: int) -> Any:
        return self.batches.take(number)[0]

    def on_train_epoch_start(self) -> None:
        if not self.solves_epochs:  # dropout, say, must not depend on where a run was resumed
            source = self.source
            seed_globally(source.device, source.seed, "epoch", self.current_epoch, self.global_rank)

    def training_step(self, batch: Pairs) -> Tensor | None:
        self.steps_done = self.global_step
        self.validate_early()
        return self.batch_loss(batch, self.global_rank, self.trainer.world_size)

    def batch_loss(self, batch: Pairs, rank: int = 0, processes: int = 1) -> Tensor:
        # Each process takes a slice of the one batch that a single process would use.
        shape, ours = self.crop or (-1,), slice(rank, None, processes)
        y, x, *weights = (side[ours].to(self.dtype).unflatten(1, shape) for side in batch)

        def restore(given: Tensor) -> Tensor:
            restored = self.predict(given.flatten(1)).view_as(given)
            return weighted(restored, *weights) if weights else restored

        total = self.loss(restore, y, x)
        return total * (processes * self.loss_scale / len(batch.y)) + self.penalty()

    def solve_epoch(self, epoch: int) -> None:
        end = min((epoch + 1) * self.epoch_steps, self.schedule.last_step)
        early = [step for step in EARLY_STEPS if self.held_out and self.steps_done < step < end]
        for stop in [*early, end]:
            self.descend(self.schedule.rates(self.optimizer.arguments["lr"], self.steps_done, stop))
            self.steps_done = stop
            if stop < end:
                self.validate_early()

    @torch.enable_grad()
    def descend(self, rates: list[float]) -> None:
        """Takes the next steps with no Trainer, one for each rate."""
        (group,) = (optimizer := self._own_optimizer).param_groups
        for number, rate in enumerate(rates, self.steps_done):
            group["lr"] = rate
            self.batch_loss(self.batch(number)).backward()
            optimizer.step()
            for parameter in group["params"]:
                parameter.grad = None

    @cached_property
    def _own_optimizer(self) -> torch.optim.Optimizer:
        return self.optimizer.build(self.parameters(), clipped=False)

    def on_train_batch_end(self, *_: Any) -> None:
        if not self.solves_epochs:
            self.steps_done = self.global_step
            cut_short = self.steps_done == self.max_steps and self.steps_done % self.epoch_steps
            if cut_short and self.source.targets == "clean":
                self.validate()  # Lightning would not, and the epoch would show the last one's

    def validate_early(self) -> None:
        if self.steps_done in EARLY_STEPS and not 1 < self.steps_done < self.per_pass:
            self.validate()

    def validation_step(self, *_: Any) -> None:
        if (error := self.validate()) is not None:
            with error.device:  # Lightning makes its running sums on the default device
                self.log(
                    "risk/validation", error / self.source.variance, batch_size=1, logger=False
                )

    def validate(self) -> Tensor | None:
        if self.best is not None and self.validation is not None:
            self._validated = self.error_on(self.validation)
            if self.source.targets != "clean":  # an estimate is noisy, so later weights win a tie
                values = self.validation.y.numel()
                self.best.error += (
                    _TIE * self.source.n * (self.source.sigma or 0) ** 2 / values**0.5
                )
            self.best.offer(self._validated, self.steps_done)
        return self._validated

    def configure_optimizers(self) -> Any:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        optimizer = self.optimizer.build(trained, clipped=bool(self.trainer.gradient_clip_val))
        # Each process has its own clock, and they must agree on the rate.
        callbacks = self.trainer.callbacks if self.trainer.world_size == 1 else []  # type: ignore[attr-defined]
        timer = next((callback for callback in callbacks if isinstance(callback, Timer)), None)

        def factor(step: int) -> float:
            if timer is None or (left := timer.time_remaining()) is None:
                return float(self.schedule.factor(step))
            used = timer.time_elapsed() / max(left + timer.time_elapsed(), 1e-9)
            return float(self.schedule.factor(step, min(used, 1)))

        if self.schedule.is_constant:
            return optimizer
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]

    @torch.no_grad()
    def error_on(self, pairs: Pairs) -> Tensor:
        training, on_cpu = self.training, self.source.device.type == "cpu"
        self.eval()
        parts = pairs.split(max((2**16 if on_cpu else 2**21) // self.source.n, 1))
        if self.source.targets == "clean":
            errors = [self.residual(part).square().sum() for part in parts]
        else:
            errors = [self.source.estimated_error(self._restore_single, part) for part in parts]
        self.train(training)
        return torch.stack(errors).double().sum() / len(pairs.y)

    def _restore_single(self, y: Tensor) -> Tensor:
        return self.restore_rows(y.to(self.dtype)).float()

    def residual(self, pairs: Pairs) -> Tensor:
        return self.restore_rows(pairs.y.to(self.dtype)) - pairs.x

    def test_error(self) -> Tensor:
        return self.error_on(self.source.test)

    def train_error(self) -> Tensor:
        return self.error_on(self.fitted.rows(slice(self._measured_rows)))

    def measure(self) -> Measurement:
        epochs = self.steps_done / self.epoch_steps
        return Measurement(self.test_error(), self.train_error(), None, self._validated, epochs)

    def export(self) -> Restorer:
        chosen = copy.deepcopy(self.restorer)
        if self.best is not None:
            chosen.load_state_dict(self.best.weights)
        return chosen.eval().requires_grad_(False)

    def outcome(self) -> tuple[Measurement, dict[str, Any]]:
        facts = {"lr": self.optimizer.arguments.get("lr"), "steps": self.steps_done}
        facts |= {"loss": self.loss.name}
        if self.best is None or self.validation is None:
            return self.measure(), facts | {"weights": "last epoch"}
        last, self.restorer = self.restorer, self.export()
        step, held_out = int(self.best.step), len(self.validation.y)
        measured = Measurement(
            self.test_error(), self.train_error(), epochs=step / self.epoch_steps
        )
        self.restorer, epoch = last, round(step / self.epoch_steps, 2)
        weights = f"step {step} (epoch {epoch:g}), the best on {held_out:,} validation pairs"
        facts |= {"weights": weights, "validation_samples": self.source.samples - self.samples}
        return measured, facts

    @property
    def batch_rows(self) -> float:
        """The mean number of samples in a batch."""
        return self.samples / self.per_pass

    def forward_flops(self) -> float:
        """Of one sample of a batch."""
        training = self.training
        row = torch.zeros(1, prod(self.crop or [self.source.n]), device=self.source.device)
        self.eval()
        count = flops.of_forward(lambda: self.restore_batch(row.to(self.dtype)))
        self.train(training)
        return count

    def flops(self, epochs: int) -> float:
        return flops.of_descent(self.forward_flops(), self.steps_done * self.batch_rows)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"steps_done": self.steps_done, "schedule_steps": self.schedule.steps}
        if self.best is not None:
            checkpoint["best"] = self.best.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        before = checkpoint.get("schedule_steps", self.schedule.steps)
        if self.schedule.name != "constant" and before != self.schedule.steps:
            raise UserError(
                f"`resume`: the {self.schedule.name} schedule was laid over {before:,} steps, and "
                f"would now span {self.schedule.steps:,}; set `steps` in both runs"
            )
        self.steps_done = checkpoint["steps_done"]
        if self.best is not None:
            self.best.load_state_dict(checkpoint["best"])
