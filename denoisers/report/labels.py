"""Settings in words and symbols, for axes and legends."""

from denoisers.report.style import number

# What an axis says, and what stands before a value in a legend.
_KEYS = {
    "data.alpha": ("samples per dimension, α = N/n", "α"),
    "data.ar": ("correlation of neighbours, ρ", "ρ"),
    "data.beta": ("dimensions per signal dimension, β = n/d", "β"),
    "data.d": ("signal dimension, d", "d"),
    "data.delta": ("outputs per input, δ", "δ"),
    "data.density": ("share of non-zeros", "density"),
    "data.exponent": ("decay of the spectrum", "decay"),
    "data.images": ("training images", "images"),
    "data.length": ("signal length, T", "T"),
    "data.n": ("dimension, n", "n"),
    "data.ny": ("output channels", "outputs"),
    "data.samples": ("training samples, N", "N"),
    "data.sigma": ("noise level, σ", "σ"),
    "data.signal_var": ("signal variance", "signal variance"),
    "data.target_sigma": ("noise on the targets, σ′", "σ′"),
    "model.batch_size": ("batch size", "batch"),
    "model.lam": ("penalty, λ", "λ"),
    "model.lr": ("learning rate, η", "η"),
    "model.prior_signals": ("signals that the prior has seen", "prior's signals"),
    "model.steps": ("training steps", "steps"),
    "trainer.max_epochs": ("epochs", "epochs"),
    "trainer.max_steps": ("training steps", "steps"),
    "trainer.max_time": ("time limit", "time limit"),
}
# Values that say what they are without their key.
_CHOICES = {
    "model": {
        "deconv": "deconvolution",
        "dncnn": "DnCNN",
        "dncnn17": "DnCNN-17",
        "early_stop": "early stopping",
        "mlp": "MLP",
        "oracle_stop": "oracle stopping",
        "pca": "PCA",
        "relu": "ReLU",
        "unet": "U-Net",
    },
    "data": {"conv": "convolution"},
    "data.redraw_noise": {"True": "fresh noise", "False": "fixed noise"},
    "model.batches": {"shuffle": "shuffled passes", "independent": "independent batches"},
}
_LONGEST = 44  # letters, which one column has room for


def _short(text: str) -> str:
    half = _LONGEST // 2 - 1
    return text if len(text) <= _LONGEST else f"{text[:half]}…{text[-half:]}"


def axis(key: str) -> str:
    """`axis("data.sigma")` is "noise level, σ". An unknown key loses its group."""
    group, _, name = key.partition(".")
    plain = name if name and group in ("data", "model", "trainer", "curve") else key
    return (
        _KEYS[key][0]
        if key in _KEYS
        else _short(plain.replace("_target_", "class").replace("_", " "))
    )


def symbol(key: str) -> str:
    return _KEYS[key][1] if key in _KEYS else axis(key)


def value(key: str, given: object) -> str:
    if isinstance(given, str) and key in _CHOICES:
        given = _CHOICES[key].get(given, given.replace("_", " "))
    return _short(number(given, 4) if isinstance(given, int | float) else str(given))


def setting(key: str, given: object) -> str:
    """`setting("model.lam", 0.1)` is "λ = 0.1"."""
    if key in _CHOICES:
        return value(key, str(given))
    if given == "auto":
        return f"{symbol(key)} tuned" if key == "model.lam" else f"automatic {symbol(key)}"
    return f"{symbol(key)} = {value(key, str(given) if isinstance(given, bool) else given)}"
