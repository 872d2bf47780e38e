"""An expert's script for restoring a grey picture with a linear model of 8×8 patches."""

import sys

import numpy as np
import torch
from PIL import Image


def restore(saved, pixels):
    """Averaged over every position, the model is one kernel. It is applied by FFT."""
    y = torch.nn.functional.pad(torch.tensor(pixels)[None] / 255, [7] * 4, "reflect")[0]
    spectrum = torch.fft.rfft2(y) * torch.fft.rfft2(saved["kernel"], y.shape)
    restored = torch.fft.irfft2(spectrum, y.shape)[14:, 14:] + saved["bias"]
    return (255 * restored).round().clamp(0, 255).byte().numpy()


def apply(model, source, output):
    restored = restore(torch.load(model), np.asarray(Image.open(source)))
    Image.fromarray(restored).save(output, compress_level=1)


if __name__ == "__main__":
    apply(*sys.argv[1:])
