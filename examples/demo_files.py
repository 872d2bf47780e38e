"""Writes the files that the manual's examples use, into a new folder: demo_files.py FOLDER.

The pictures ship with scikit-image.
"""

import sys
from itertools import product
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import skimage.data
from scipy import ndimage

folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
if folder.exists():
    sys.exit(f"{folder} exists; name a new folder")


def write(name, picture, sigma=0):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    noisy = picture + rng.normal(0, sigma, picture.shape)
    iio.imwrite(folder / name, noisy.round().clip(0, 255).astype(np.uint8))


for name in ("astronaut", "coffee", "chelsea", "rocket"):
    grey = getattr(skimage.data, name)().mean(2)
    for top, left in product((40, 168), (128, 256)):
        write(f"photos/{name}-{top}-{left}.png", grey[top : top + 128, left : left + 128])

psf = np.eye(9) / 9  # a diagonal shake
for name in ("camera", "coins"):
    clean = getattr(skimage.data, name)().astype(float)
    write(f"clean/{name}.png", clean)
    write(f"noisy/{name}.png", clean, sigma=25)
    write(f"blurred/{name}.png", ndimage.convolve(clean, psf), sigma=2.5)
np.save(folder / "psf.npy", psf)
