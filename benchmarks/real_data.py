"""Real data sets for the accuracy benchmarks, from what scikit-image and scikit-learn ship."""

import imageio.v3 as iio
import numpy as np
import skimage.data
from skimage.color import rgb2gray
from sklearn.datasets import load_digits


def tiles(pictures, side):
    cut = [
        picture[top : top + side, left : left + side]
        for picture in pictures
        for top in range(0, len(picture) - side + 1, side)
        for left in range(0, picture.shape[1] - side + 1, side)
    ]
    return np.random.default_rng(0).permutation(np.array(cut, np.float32))


def image_sets(photos):
    """Stacks of grey images from 0 to 1. `photos` is a folder of pictures of one size."""
    textures = [getattr(skimage.data, name)() / 255 for name in ("brick", "grass", "gravel")]
    stained = skimage.data.immunohistochemistry() / 255
    return {
        "photographs": np.array(
            [iio.imread(path) / 255 for path in sorted(photos.iterdir())], np.float32
        ),
        "textures": tiles(textures, 32),
        "microscopy": tiles([rgb2gray(stained), skimage.data.cell() / 255], 32),
    }


def digits():
    return (load_digits().data / 16).astype(np.float32)
