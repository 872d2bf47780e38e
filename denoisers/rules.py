"""What each setting accepts. Checking needs no torch, so a mistake is reported at once."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from denoisers.errors import UserError

MAX_DIMENSION = 16_384
MAX_SAMPLES = 10**9
MAX_EPOCHS = 10**6


@dataclass(frozen=True)
class Rule:
    accepts: str
    holds: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.accepts}, or {other.accepts}", lambda v: self.holds(v) or other.holds(v)
        )


def number(low: float, high: float) -> Rule:
    return Rule(
        f"a number from {low:g} to {high:g}", lambda v: type(v) in (int, float) and low <= v <= high
    )


def whole(low: int, high: int) -> Rule:
    return Rule(
        f"a whole number from {low} to {high:,}", lambda v: type(v) is int and low <= v <= high
    )


def one_of(*options: Any) -> Rule:
    names = ", ".join("null" if option is None else str(option) for option in options)
    return Rule(
        f"one of {names}" if len(options) > 1 else names,
        lambda v: any(type(v) is type(option) and v == option for option in options),
    )


def pattern(accepts: str, expression: str) -> Rule:
    return Rule(accepts, lambda v: isinstance(v, str) and bool(re.fullmatch(expression, v)))


def list_of(rule: Rule) -> Rule:
    return Rule(
        f"a list, each {rule.accepts}",
        lambda v: isinstance(v, list) and len(v) > 0 and all(map(rule.holds, v)),
    )


NULL, AUTO, ZERO = one_of(None), one_of("auto"), Rule("0", number(0, 0).holds)
FLAG = Rule("true or false", lambda v: isinstance(v, bool))
PATH, NAME = pattern("a path", ".+"), pattern("a name", r"[\w.]+")
TARGET = Rule("a mapping with a _target_", lambda v: isinstance(v, dict) and "_target_" in v)
LAM = number(0, 1e12) | AUTO | NULL
SEED = whole(0, 2**32 - 1)

RULES: dict[str, Rule] = {
    "seed": SEED,
    "resume": PATH | NULL,
    "checkpoint": FLAG,
    "data.n": whole(1, MAX_DIMENSION),
    "data.alpha": number(1e-6, 1e7) | NULL,
    "data.samples": whole(1, MAX_SAMPLES) | NULL,
    "data.beta": number(1, MAX_DIMENSION),
    "data.d": whole(1, MAX_DIMENSION) | NULL,
    "data.sigma": number(1e-9, 1e9) | ZERO,
    "data.exponent": number(0, 10),
    "data.density": number(1e-4, 1),
    "data.redraw_noise": FLAG,
    "data.ny": whole(1, 4096),
    "data.delta": number(1e-3, 4096),
    "data.length": whole(1, 2**20),
    "data.kernel_width": whole(1, 2**16),
    "data.signal_var": number(1e-12, 1e12),
    "data.ar": number(-0.999, 0.999),
    "data.innovations": one_of("gaussian", "sign"),
    "data.complex": FLAG,
    "data.path": PATH,
    "data.test_path": PATH | NULL,
    "data.noisy_path": PATH | NULL,
    "data.kernel": PATH | NULL,
    "data.patch": whole(1, MAX_DIMENSION) | AUTO,
    "data.stride": whole(1, MAX_DIMENSION) | NULL,
    "data.images": whole(1, MAX_SAMPLES) | NULL,
    "data.test_fraction": number(0.01, 0.9),
    "data.photons": number(1e-3, 1e9) | NULL,
    "data.axes": pattern("letters such as NHW, HWC, NT or TN", "(?i)[nchwt]{1,4}") | NULL,
    "model.solver": one_of("gd", "exact", "amp"),
    "model.lam": LAM,
    "model.lr": number(1e-12, 1e6) | AUTO,
    "model.width": whole(1, MAX_DIMENSION),
    "model.depth": whole(1, 100),
    "model.batch_size": whole(1, MAX_SAMPLES) | NULL,
    "model.optimizer": pattern("a name in torch.optim", r"[A-Za-z]+") | TARGET | NULL,
    "model.activation": one_of("relu", "tanh", "gelu"),
    "model.start": one_of("pca", "random"),
    "model.steps": whole(1, 10**8),
    "model.epoch_steps": whole(1, 10**8),
    "model.weight_decay": number(0, 100),
    "model.batch_norm": FLAG,
    "model.compile": FLAG,
    "model.per_frequency": FLAG,
    "model.network": TARGET,
    "model.reach": whole(0, 1024) | NULL,
    "model.patch": whole(1, MAX_DIMENSION) | AUTO,
    "trainer.max_epochs": whole(0, MAX_EPOCHS) | AUTO,
    "trainer.max_steps": whole(1, 10**9) | one_of(-1),
    "trainer.max_time": pattern("DD:HH:MM:SS", r"\d{1,3}(:\d{1,4}){3}") | NULL,
    "trainer.accelerator": one_of("auto", "cpu", "cuda", "gpu"),
    "trainer.devices": whole(1, 64) | list_of(whole(0, 63)),
    "trainer.num_nodes": whole(1, 4096),
    "trainer.precision": one_of(
        "auto", "32-true", "64-true", "bf16-mixed", "16-mixed", "bf16-true", 32, 64, 16, "bf16"
    ),
    "trainer.enable_progress_bar": FLAG,
    "curve.samples": list_of(whole(1, MAX_SAMPLES)),
    "curve.estimators": list_of(one_of("ridge", "pca", "early_stop", "oracle_stop")),
    "curve.lam": LAM,
    "curve.max_steps": whole(1, MAX_EPOCHS),
    "curve": Rule("a mapping of learning_curve's arguments", lambda v: isinstance(v, dict)) | NULL,
    "report.x": NAME | NULL,
    "report.metric": one_of("risk", "objective", "psnr", "image_psnr"),
}


def checked(key: str, value: Any, rule: Rule | None = None, called: str | None = None) -> Any:
    """`value`, if the key's rule allows it. 25/255 and 1e6 count as a number and a whole one."""
    rule = rule or RULES.get(key)
    if rule is None or rule.holds(value):
        return value
    meant = value
    if isinstance(value, str) and (parts := re.fullmatch(r"(\d+\.?\d*)/([1-9]\d*)", value)):
        meant = float(parts[1]) / int(parts[2])
    elif isinstance(value, float) and value.is_integer():
        meant = int(value)
    elif hasattr(value, "item") and getattr(value, "ndim", None) == 0:
        return checked(key, value.item(), rule, called)
    if rule.holds(meant):
        return meant
    hint = ""
    if key in ("data.n", "model.width") and type(meant) is int and MAX_DIMENSION < meant < 1e100:
        hint = f", which would need about {math.ceil(eigenbasis_bytes(meant) / 1e9):,} GB of memory"
    shown = "null" if value is None else repr(value)
    raise UserError(f"{called or key} must be {rule.accepts}; got {shown}{hint}")


def checked_tree(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    tree = {key: checked(prefix + key, value) for key, value in config.items()}
    return {
        key: checked_tree(value, f"{key}.") if isinstance(value, dict) and not prefix else value
        for key, value in tree.items()
    }


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Settings by their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= (
            flatten(value, f"{prefix}{key}.")
            if isinstance(value, dict)
            else {f"{prefix}{key}": value}
        )
    return flat


def eigenbasis_bytes(n: int) -> int:
    """The peak memory of a linear fit: about nine n×n float64 matrices."""
    return 72 * n * n
