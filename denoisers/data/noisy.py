"""The user's noisy files or arrays, where there is no clean copy."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from math import prod
from statistics import fmean
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from denoisers.data import scale
from denoisers.data.catalogue import Data
from denoisers.data.crops import Crops
from denoisers.data.error_estimate import Restore, estimated_errors, stein_terms
from denoisers.data.exposures import Exposures, drawn_noise, exposures_of
from denoisers.data.patches import choose_patch
from denoisers.data.photons import split_photons
from denoisers.data.places import Place, covered, grid, in_parts
from denoisers.data.source import Source
from denoisers.data.stream import Stream, host_generator
from denoisers.data.survey import Survey
from denoisers.data.turns import no_turns, turns_of
from denoisers.errors import UserError
from denoisers.layers.layout import Layout, Patch, Units
from denoisers.layers.restorer import Restorer
from denoisers.linalg.moments import Pairs
from denoisers.restoring.noisy_frames import on_levelled
from denoisers.settings import (
    AUTO,
    AXES,
    COLUMNS,
    FLAG,
    NULL,
    PEAK,
    SIZE,
    USUAL_PATCH,
    Flag,
    checks_settings,
    number,
    refuse_unused,
)

_TEST_FRACTION, _MOST_TEST_VALUES, _MOST_PATCHES = 0.05, 2**19, 2**16
_LEAST_PATCHES = 8
_ALIKE = 0.1  # axes whose correlations are this close may be swapped


class WeightedPairs(NamedTuple):
    """A batch in which each value has its own weight in the loss."""

    y: Tensor
    x: Tensor
    weights: Tensor


class NoisyFiles(Source):
    """What `data=files` is when it has a `noisy_path` and no `path`; see docs/noisy-data.md.

    y is levelled, so its noise has the deviation `sigma` throughout. Patches for the test and for
    validation are scattered over all frames, and none of their pixels is ever a training target.
    """

    default_lam = "auto"

    @checks_settings
    def __init__(
        self,
        noisy_path: Data,
        seed: int,
        device: torch.device,
        repeats: Annotated[bool | None, FLAG | NULL] = None,
        patch: Annotated[int | str, SIZE | AUTO] = "auto",
        axes: Annotated[str | None, AXES | NULL] = None,
        columns: Annotated[Sequence[str | int] | None, COLUMNS | NULL] = None,
        test_fraction: Annotated[float | None, number(0.01, 0.9) | NULL] = None,
        peak: Annotated[float | None, PEAK | NULL] = None,
        volumes: Flag = False,
        usual_patch: Any = "auto",
        **for_clean_data: Any,
    ) -> None:
        super().__init__(seed, device)
        if noisy_path is None:
            raise UserError("`path` or `noisy_path` must be given")
        refuse_unused(for_clean_data, [None], "without clean data")
        given = isinstance(noisy_path, Survey)
        survey = self.survey = (
            noisy_path if given else Survey.of(noisy_path, axes, columns, volumes)
        )
        self.exposures = exposures_of(survey, bool(repeats))
        self.measured_noise, self.sigma = survey.usual, survey.usual.sigma
        self.targets, self.estimated_peak = (
            "repeat" if repeats else "noise",
            scale.peak(peak, survey.catalogue),
        )
        self.is_white = all(each.is_white for each in self.exposures)

        space = choose_patch(survey.catalogue, patch, USUAL_PATCH.read("model.patch", usual_patch))[
            1:
        ]
        while (
            patch == "auto"
            and len(grid(self.exposures, space, seed)) < _LEAST_PATCHES
            and min(space) > 8
        ):
            space = tuple(side // 2 for side in space)
        self.patch = (self.exposures[0].values.shape[1], *space)
        self.n, places = prod(self.patch), grid(self.exposures, space, seed)
        if len(places) < 3:
            raise UserError("there is too little data to train, validate and test on")
        tests = min((test_fraction or _TEST_FRACTION) * len(places), _MOST_TEST_VALUES / self.n)
        self.test_samples = max(round(tests), 1)
        self._test, self._train = (
            places[: self.test_samples],
            places[self.test_samples :][:_MOST_PATCHES],
        )
        self.samples, self._validation = len(self._train), list[Place]()
        self.layout = Layout(self.patch, any(e.values.shape[2:] != space for e in self.exposures))

    @property
    def frame_count(self) -> int:
        return len(self._owners)

    def parts(self, most: int) -> list[list[Exposures]]:
        """All of the data, in up to so many parts that share no scene or no pixel."""
        return in_parts(self.exposures, most, self.patch[-1])

    def only(self, parts: list[list[Exposures]]) -> Self:
        """A source that trains on all of these `parts`, and whose test means nothing."""
        other = copy.copy(self)
        other.__dict__ |= {"test": self.test.rows(slice(16)), "units": self.units}
        for cached in ("_sides", "_taps", "_owners"):
            other.__dict__.pop(cached, None)
        other.exposures, other._test = [each for part in parts for each in part], []
        other._train = grid(other.exposures, self.patch[1:], self.seed)[:_MOST_PATCHES]
        other.samples = other.pool_samples = len(other._train)
        return other

    def unused(self) -> list[Tensor]:
        """For each of the exposures, which of their values training must not fit."""
        return covered(self.exposures, self._test + self._validation)

    @cached_property
    def _sides(self) -> list[list[Tensor]]:
        """The values, and their repeats or else their noise's deviation."""
        second = [each.deviation if each.repeat is None else each.repeat for each in self.exposures]
        return [[each.values for each in self.exposures], second]

    @cached_property
    def _taps(self) -> Tensor:
        return torch.stack([each.taps for each in self.exposures]).to(self.device)

    def _with_targets(self, y: Tensor, second: Tensor, owners: Any, stream: Stream) -> Pairs:
        if self.targets == "noise":
            trimmed = torch.stack([self.exposures[at].trimmed for at in owners])
            taps = None if self.is_white else self._taps[owners]
            second = drawn_noise(second, taps, trimmed, stream)
        return Pairs(y.flatten(1), second.flatten(1))

    def blocks(self, name: str, count: int) -> Iterator[Pairs]:
        places = (self._test if name == "test" else self._train)[:count]
        y, second = (
            torch.stack([side[at][frame][:, *where] for at, frame, where in places]).to(self.device)
            for side in self._sides
        )
        yield self._with_targets(y, second, [at for at, _, _ in places], self.stream(name))

    def validation_split(self, held_out: int) -> tuple[slice | Tensor, slice | Tensor]:
        self._validation = self._train[self.samples - held_out :]
        return super().validation_split(held_out)

    def crops(self, held_out: int) -> Crops:
        # Levelling shrinks the errors of bright parts, so they count for that much more.
        weights = [
            ~unused * each.scale**2 / each.scale.square().mean()
            for each, unused in zip(self.exposures, self.unused(), strict=True)
        ]
        space, entries = self.patch[1:], self.survey.catalogue.entries
        turns = turns_of(space, (entry.spacing for entry in entries))
        if any(
            np.ptp(noise.correlations) > _ALIKE for run in self.survey.runs for noise in run.noises
        ):
            turns = [turn for turn in turns if turn.order == no_turns(len(space))[0].order]
        sides = [weights, *self._sides]
        if self.targets == "noise" and any(each.count.any() for each in self.exposures):
            counted = [(e.uncounted_deviation, e.count, e.photon_step) for e in self.exposures]
            sides[2:] = map(list, zip(*counted, strict=True))
        frames = [[frame for each in side for frame in each.numpy()] for side in sides]
        return Crops(frames, turns, self.device)

    @cached_property
    def _owners(self) -> Any:
        return np.repeat(range(len(self.exposures)), [len(each.values) for each in self.exposures])

    def fresh_pairs(self, crops: Crops, count: int, shape: Patch, number: int) -> Any:
        frames = crops.choose(count, rng := host_generator(self.seed, "crops", number))
        weights, y, second, *photons = crops.cut(frames, shape, rng)
        owners, stream = self._owners[frames].tolist(), self.stream("redraw", number)
        y, x = self._with_targets(y, second.unflatten(1, shape), owners, stream)
        if photons:
            counts, step = photons
            x = x + step * split_photons(counts, stream)
        return WeightedPairs(y, x, weights)

    @cached_property
    def units(self) -> Units:  # type: ignore[override]
        mean, scale = float(self.test.y.mean()), float(self.test.y.std())
        return Units(mean, scale, mean, scale)

    def estimated_error(self, restore: Restore, pairs: Pairs) -> Tensor:
        y, x = pairs
        if self.targets == "repeat":
            share = 1 - fmean(each.own_share for each in self.exposures)
            return ((restore(y) - x).square() - share * (y - x).square()).sum()
        misfit, followed, passed = stein_terms(restore, y, x)
        return (misfit + 2 * followed - x.square()).sum().maximum(passed.sum())

    def estimates(self, restorer: Restorer) -> dict[str, Any]:
        if not self._test:
            return {}
        restore = partial(on_levelled, restorer)
        noise_error = self.survey.usual.error * (self.targets == "noise")
        found = estimated_errors(
            restore,
            self.exposures,
            self.unused(),
            self.estimated_peak,
            noise_error,
            self.stream("probe"),
        )
        return found | {"test_mse": None}

    def facts(self) -> dict[str, Any]:
        noise: dict[str, Any] = {
            "noise": self.survey.usual.figures(),
            "noise_found": str(self.survey.usual),
        }
        noise |= {"repeats": self.targets == "repeat"}
        return super().facts() | noise | {"sigma": self.sigma, "images": self.frame_count}

    def description(self) -> list[str]:
        return self.survey.description()
