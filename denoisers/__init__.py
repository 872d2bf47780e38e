"""Denoisers and deconvolution layers, with theory's prediction beside every measurement."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that the command line answers without waiting for torch.
_HOMES = {
    "CircularConv": "denoisers.layers.conv",
    "CircularDeconv": "denoisers.layers.deconv",
    "deblur": "denoisers.restoring.deblurrer",
    "estimate_noise": "denoisers.data.survey",
    "fit": "denoisers.training.fit",
    "forecast": "denoisers.forecasting.forecast",
    "learning_curve": "denoisers.training.learning_curve",
    "load": "denoisers.restoring.loading",
}
__all__ = [
    "CircularConv",
    "CircularDeconv",
    "deblur",
    "estimate_noise",
    "fit",
    "forecast",
    "learning_curve",
    "load",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'denoisers' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
