import numpy as np
import pytest
import torch
from scipy import fft, ndimage

from denoisers.deblurring import cosines
from denoisers.deblurring.filters import Filters, LowPassFilters, filters_for
from denoisers.linalg import memory


@pytest.mark.parametrize("depth", [40, 45])
def test_leaving_out_planes_changes_a_blur_by_less_than_their_gains(depth):
    point = np.pad([[[1.0]]], [(10, 10), (3, 3), (4, 4)])
    psf = torch.tensor(ndimage.gaussian_filter(point, (2.5, 1, 1), mode="constant"))
    scene = [depth, 20, 24]
    x = torch.tensor(np.random.default_rng(0).normal(size=(2, *scene)))
    few, every = filters_for(psf, scene, 1e-3), Filters(scene)
    found, exact = (each(x, each.response(psf), [30, 15, 24]) for each in (few, every))
    assert isinstance(few, LowPassFilters) and few.share < 0.5
    assert (found - exact).std() < 1e-3 < exact.std() / 30


@pytest.mark.parametrize("space", [(70,), (13, 18), (9, 6, 11)])
@pytest.mark.parametrize("step", [0, 3])
def test_shrinkage_is_the_garrote_on_each_block_of_each_grid(space, step, monkeypatch):
    monkeypatch.setattr(memory, "_CHUNK_VALUES", 200)
    x, (sides, grids, ratio) = np.random.default_rng(0).random(space), cosines._BLOCKS[len(space)]
    side = sides[step % len(sides)]
    padded = np.pad(x, (side - 1, 2 * side), "edge")
    radius = np.linalg.norm(np.indices([side] * x.ndim), axis=0) / side
    squares, total = (cosines._THRESHOLD * 0.1 * radius**cosines._TILT) ** 2, 0 * padded
    for grid in range(step * grids, (step + 1) * grids):
        corner = [int(grid / ratio ** (axis + 1) % 1 * side) for axis in range(x.ndim)]
        for block in np.ndindex(*((n + 2 * side - 2) // side for n in space)):
            at = tuple(slice(start, start + side) for start in np.multiply(block, side) + corner)
            c = fft.dctn(padded[at], norm="ortho")
            total[at] += fft.idctn(c * (1 - squares / (c**2 + 1e-300)).clip(0), norm="ortho")
    expected = total[*(slice(side - 1, side - 1 + n) for n in space)] / grids
    found = cosines.shrink_cosines(torch.tensor(x)[None], 0.1, step)[0]
    np.testing.assert_allclose(found, expected, atol=1e-10)
