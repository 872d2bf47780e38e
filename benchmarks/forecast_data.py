"""Cuts the four kinds of picture on which network forecasts are scored, and saves them as one file.

    python benchmarks/forecast_data.py ROOT kinds.npz

ROOT holds the unpacked Debian packages stellarium-data, asterisk-core-sounds-en-wav and
wesnoth-1.16-data.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy import signal
from scipy.io import wavfile

SIDE, COUNT = 144, 288
LEAST_DETAIL = 2  # grey levels between neighbours; empty sky has less
LOUDNESS_RANGE = 60  # dB


def tiles(picture):
    windows = np.lib.stride_tricks.sliding_window_view(picture, (SIDE, SIDE))
    return windows[::SIDE, ::SIDE].reshape(-1, SIDE, SIDE)


def moon(share):
    return tiles(np.array(Image.open(share / "stellarium/textures/moon_4k.jpg").convert("L")))


def nebulae(share):
    """One picture of each object."""
    for path in sorted(share.glob("stellarium/nebulae/default/*.png")):
        yield ImageOps.fit(Image.open(path).convert("L"), (SIDE, SIDE))


def speech(share):
    """Spectrograms of spoken prompts."""
    paths = sorted(share.glob("asterisk/sounds/*/*.wav"))
    sound = np.concatenate([wavfile.read(path)[1] for path in paths]).astype(float)
    power = signal.spectrogram(sound, window="hann", nperseg=2 * SIDE, noverlap=3 * SIDE // 2)[2]
    loudness = 10 * np.log10(power / np.quantile(power, 0.999) + 1e-12)
    return tiles(255 * (1 + loudness / LOUDNESS_RANGE).clip(0, 1))


def paintings(share):
    """Parts of a game's painted portraits, on black."""
    for path in sorted(share.glob("games/wesnoth/*/data/core/images/portraits/**/*.png")):
        portrait = Image.open(path).convert("RGBA")
        black = Image.new("RGBA", portrait.size, "black")
        grey = ImageOps.fit(Image.alpha_composite(black, portrait), (2 * SIDE, 2 * SIDE))
        yield from tiles(np.array(grey.convert("L")))


def chosen(pictures):
    pictures = np.array(list(pictures), np.uint8)
    detailed = pictures[np.diff(pictures.astype(float)).std((1, 2)) > LEAST_DETAIL]
    return np.random.default_rng(0).permutation(detailed)[:COUNT]


if __name__ == "__main__":
    root, output = map(Path, sys.argv[1:])
    kinds = moon, nebulae, speech, paintings
    np.savez_compressed(
        output, **{each.__name__: chosen(each(root / "usr/share")) for each in kinds}
    )
