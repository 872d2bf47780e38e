"""The user's own files or arrays: clean ones with noise added, or real pairs."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import prod
from typing import Annotated, Any, Self

import numpy as np
import torch
from torch import Tensor

from denoisers.data import scale
from denoisers.data.amount import sample_count
from denoisers.data.blur import blur, blur_problem, psf_for_patches, reflecting_blur
from denoisers.data.catalogue import Catalogue, Data, Frames
from denoisers.data.crops import Crops
from denoisers.data.noise import (
    PHOTONS,
    SIGMA_RANGE,
    Gaussian,
    GaussianRange,
    Noise,
    PoissonGaussian,
    RealPairs,
)
from denoisers.data.patches import Patches, choose_patch
from denoisers.data.source import POOL_SIZE, Convolution, Source
from denoisers.data.splits import dealt, split
from denoisers.data.stream import Stream, host_generator
from denoisers.data.turns import keeping_the_noise, no_turns, turns_of
from denoisers.errors import UserError
from denoisers.layers.layout import KINDS, SPATIAL_AXES, Layout, Units
from denoisers.linalg.moments import Pairs
from denoisers.restoring.quality import require_same_units
from denoisers.settings import (
    AUTO,
    AXES,
    COLUMNS,
    COUNT,
    DEVIATION,
    FLAG,
    NULL,
    PEAK,
    SIZE,
    USUAL_PATCH,
    Flag,
    Rule,
    checks_settings,
    number,
    refuse_unused,
)  # fmt: skip

_DEFAULT_VALUES = 2**26  # when no size is asked for, training takes every patch up to this much
_WHOLE_IMAGES, _WHOLE_SIDES = 32, {2: 1024, 3: 128}
_TEST_FRACTION = 0.2
_NOISE = Rule("a Noise", lambda value: isinstance(value, Noise))


class Files(Source):
    """Split by file first and cut into patches after, so training and test share no pixel.

    docs/config.md describes the settings. Wherever it has a path, arrays will do too.
    """

    default_lam = "auto"

    @checks_settings
    def __init__(
        self,
        path: Data,
        test_path: Data,
        noisy_path: Data,
        kernel: Data,
        patch: Annotated[int | str, SIZE | AUTO],
        stride: Annotated[int | None, SIZE | NULL],
        axes: Annotated[str | None, AXES | NULL],
        sigma: Annotated[Any, DEVIATION | SIGMA_RANGE | NULL],
        photons: Annotated[float | None, PHOTONS | NULL],
        alpha: float | None,
        samples: int | None,
        images: Annotated[int | None, COUNT | NULL],
        test_fraction: Annotated[float | None, number(0.01, 0.9) | NULL],
        noise: Annotated[Noise | None, _NOISE | NULL] = None,
        peak: Annotated[float | None, PEAK | NULL] = None,
        columns: Annotated[Sequence[str | int] | None, COLUMNS | NULL] = None,
        repeats: Annotated[bool | None, FLAG | NULL] = None,
        volumes: Flag = False,
        usual_patch: Any = "auto",
        redraw_noise: Annotated[bool | None, FLAG | NULL] = None,
        **common: Any,
    ) -> None:
        super().__init__(redraw_noise=bool(redraw_noise), **common)
        self._fixed = redraw_noise is False  # null redraws for networks only
        if path is None:
            raise UserError("`path` must be given")
        refuse_unused({"repeats": repeats}, [None, False], "where there is clean data")
        self.paired, self.catalogue = noisy_path is not None, Catalogue(axes, columns, volumes)
        if self.paired or noise:
            refuse_unused({"sigma": sigma, "photons": photons}, [None], "where the noise is given")
        if self.paired and (test_path is not None or noise or self.redraw_noise):
            raise UserError(
                "real pairs (`noisy_path`) rule out `test_path`, `noise`, `redraw_noise`"
            )
        if self.target_sigma and (self.paired or isinstance(sigma, list)):
            raise UserError("`target_sigma` rules out real pairs, and a range of `sigma`")
        if test_path is not None:
            refuse_unused({"test_fraction": test_fraction}, [None], "with `test_path`")
        # Test files go first, so that it is the training side that loses a shared image.
        test = None if test_path is None else self.catalogue.add("test", test_path)
        train = self.catalogue.add("clean", path, noisy_path)
        if len(train) == 0:
            raise UserError("all of the training data is also in `test_path`")
        require_same_units(self.catalogue.entries)
        self.noise = noise or self._usual_noise(sigma, photons, int(train["entry"][0]))
        self.sigma = self.noise.sigma if type(self.noise) is Gaussian else None
        if type(self.noise) is GaussianRange:
            self.sigma_range = self.noise.low, self.noise.high
        self.peak, self.patch = (
            scale.peak(peak, self.catalogue),
            choose_patch(self.catalogue, patch, USUAL_PATCH.read("model.patch", usual_patch)),
        )
        rng = host_generator(self.seed, "split")
        if test is None:
            train, test = split(train, test_fraction or _TEST_FRACTION, self.patch, rng)
        if images and images > len(train):
            raise UserError(f"`images` must be at most the {len(train):,} left for training")
        self._stride = stride
        self.train_patches = self.patches_of(rng.permutation(train)[:images], stride)
        self.test_patches = self.patches_of(test, None)

        self.n = prod(self.patch)
        self.samples = min(len(self.train_patches), max(_DEFAULT_VALUES // self.n, 1))
        if alpha is not None or samples is not None:
            self.samples = sample_count(self.n, alpha, samples)
        draws = 2**15 // self.n  # the noise then moves the test error by under 1%
        self.test_samples = self._with_repeats(self.test_patches, draws, max(2**23 // self.n, 1))
        self.pool_samples = self._with_repeats(self.train_patches, POOL_SIZE, POOL_SIZE)
        cut = any(entry.shape[2:] != self.patch[1:] for entry in self.catalogue.entries)
        self.layout = Layout(self.patch, cut)
        self.psf = None if kernel is None else psf_for_patches(kernel, self.patch, self.device)

    def _usual_noise(self, sigma: Any, photons: float | None, first_entry: int) -> Noise:
        if self.paired:
            return RealPairs()
        if isinstance(sigma, list):
            refuse_unused({"photons": photons}, [None], "with a range of `sigma`")
            scale.require_fitting(sigma[1], self.catalogue)
            return GaussianRange(*sigma)
        scale.require_fitting(sigma or 0, self.catalogue)
        if photons:
            return PoissonGaussian(photons, sigma or 0.0)
        return Gaussian(
            scale.default_sigma(self.catalogue, first_entry) if sigma is None else sigma
        )

    def patches_of(self, frames: Frames, stride: int | None) -> Patches:
        order = host_generator(self.seed, "order")
        return Patches(self.catalogue, frames, self.patch, stride, order)

    @property
    def all_frames(self) -> Frames:
        """Those for training and those for the test. A forecast has no test set."""
        return np.concatenate([self.train_patches.frames, self.test_patches.frames])

    @property
    def frame_count(self) -> int:
        return len(np.unique(self.all_frames[["entry", "index"]]))

    def parts(self, most: int) -> list[Frames]:
        """All of the data, in up to so many parts that share no pixel."""
        return dealt(self.all_frames, most, self.patch[-1], host_generator(self.seed, "parts"))

    def only(self, parts: list[Frames]) -> Self:
        """A source that trains on all of these `parts`, and whose test means nothing."""
        other, frames = copy.copy(self), np.concatenate(parts)
        other.train_patches = self.patches_of(frames, self._stride)
        other.samples = min(len(other.train_patches), max(_DEFAULT_VALUES // self.n, 1))
        other.pool_samples = self._with_repeats(other.train_patches, POOL_SIZE, POOL_SIZE)
        other.test_patches = self.patches_of(self.test_patches.frames[:1], None)
        other.test_samples = self._with_repeats(other.test_patches, 16, 16)
        return other

    def _with_repeats(self, patches: Patches, wanted: int, most: int) -> int:
        """A few patches are each used several times, if there is new noise to add to them."""
        repeats = 1 if self.paired else max(min(wanted, POOL_SIZE) // len(patches), 1)
        return min(len(patches) * repeats, most, POOL_SIZE)

    def blocks(self, name: str, count: int) -> Iterator[Pairs]:
        patches = self.test_patches if name == "test" else self.train_patches
        if name == "train" and count > len(patches):
            raise UserError(
                f"`alpha` or `samples` asks for {count:,} patches, and the training data "
                f"holds {len(patches):,}; add data or lower `stride`"
            )
        return self.blocks_of(patches, name, count)

    def blocks_of(self, patches: Patches, name: str, count: int) -> Iterator[Pairs]:
        self.require_memory(8 * count * self.n, f"holding {count:,} patches (`samples`)")
        clean = torch.as_tensor(patches.cut(count), device=self.device)
        if self.paired:
            noisy = torch.as_tensor(patches.cut(count, noisy=True), device=self.device)
            yield from Pairs(noisy, clean).split(4096)
            return
        rows = max(2**18 // self.n, 1)
        for start in range(0, count, rows):
            # Noise must not depend on where the set ends, so it is drawn for a full block. On a
            # CPU, normal draws come in sixteens that do not depend on how many follow.
            short = (
                self.sigma is not None and self.device.type == "cpu" and count - start < rows - 16
            )
            drawn = -(-(count - start) // 16) * 16 if short else rows
            x = clean[torch.arange(start, start + drawn, device=self.device) % len(clean)]
            yield Pairs(self.corrupt(x, self.stream(name, start)), x).rows(slice(count - start))

    def corrupt(self, x: Tensor, stream: Stream) -> Tensor:
        blurred = x if self.psf is None else blur(x.unflatten(1, self.patch), self.psf).flatten(1)
        return super().corrupt(blurred, stream)

    def validation_split(self, held_out: int) -> tuple[Tensor, Tensor]:
        fitted, held = self.train_patches.validation_split(self.samples, held_out)
        return torch.as_tensor(fitted, device=self.device), torch.as_tensor(
            held, device=self.device
        )

    def crops(self, held_out: int) -> Crops | None:
        if self._fixed:
            return None
        patches, used = self.train_patches, np.ones(self.samples, bool)
        used = patches.validation_split(self.samples, held_out)[0] if held_out else used
        sides = [patches.regions(used, noisy) for noisy in (False, True)[: 1 + self.paired]]
        turns = no_turns(len(self.patch) - 1)
        if self.layout.cut:  # whole samples, such as digits, have a right way up
            turns = turns_of(self.patch[1:], (entry.spacing for entry in self.catalogue.entries))
        if self.paired:  # added noise comes after the turn, and so keeps its orientation
            pairs = self.pairs("train", min(self.samples, max(2**20 // self.n, 1)))
            turns = keeping_the_noise(turns, *(side.unflatten(1, self.patch) for side in pairs))
        return Crops(sides, turns, self.device)

    @cached_property
    def units(self) -> Units:  # type: ignore[override]
        y, x = self.pairs("train", min(self.samples, max(2**22 // self.n, 1)))
        y_units, x_units = (
            (float(side.mean()), float(side.std(correction=0)) or 1.0) for side in (y, x)
        )
        return Units(*y_units, *(x_units if self.paired else y_units))

    def whole_test_images(self) -> Iterator[Pairs]:
        patches, largest = self.test_patches, _WHOLE_SIDES.get(len(self.layout.space))
        count = min(len(patches.frames), _WHOLE_IMAGES) if largest else 0
        if count and not (self.layout.cut or self.sigma_range) and self.psf is None:
            yield Pairs(*(side[:count].unflatten(1, self.patch) for side in self.test))
            return
        for position in range(count):
            y, x = (
                torch.as_tensor(
                    patches.whole(position, largest or 0, noisy)[None], device=self.device
                )
                for noisy in (True, False)
            )
            if not self.paired:
                y = x if self.psf is None else reflecting_blur(x, self.psf)
                noise = Gaussian(self.typical_sigma or 0) if self.sigma_range else self.noise
                y = noise(y, self.stream("whole", position))
            yield Pairs(y, x)

    def require_rows(self) -> None:
        if self.psf is not None:
            raise UserError("`kernel` is for the deconv model")

    def convolution(self) -> Convolution:
        if self.psf is None:
            return super().convolution()
        size = 100 * self.samples * self.n
        self.require_memory(size, f"deblurring {self.samples:,} patches (`samples`)")
        return blur_problem(self, self.patch, self.psf, self.paired)

    def facts(self) -> dict[str, Any]:
        used = len(np.unique(self.train_patches.owners(self.samples)))
        counts = {"images": used, "test_images": len(self.test_patches.frames)}
        return super().facts() | counts | {"sigma": self.sigma_range or self.sigma}

    def description(self) -> list[str]:
        facts, kind = self.facts(), KINDS[SPATIAL_AXES[len(self.patch) - 1]]
        size = "×".join(str(side) for side in self.patch if side > 1) or "1"
        lines = [
            *self.catalogue.description(),
            f"training on {self.samples:,} patches of {size} from {facts['images']:,} {kind}; "
            f"testing on {facts['test_images']:,} {kind}",
        ]
        if self.sigma is not None:
            counts = scale.counts_per_unit(self.catalogue)
            in_counts = f" ({self.sigma * counts:.4g} counts)" * (counts > 1)
            lines.append(f"adding noise of sigma {self.sigma:.4g}{in_counts}")
        if self.sigma_range:
            lines.append("adding noise of sigma {:.4g} to {:.4g}".format(*self.sigma_range))
        if isinstance(self.noise, PoissonGaussian):
            most = self.noise.photons * max(entry.range[1] for entry in self.catalogue.entries)
            lines.append(f"adding Poisson noise, of {most:.3g} photons at the brightest value")
        return lines
