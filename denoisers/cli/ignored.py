"""Refusing what Hydra would accept and a run would then ignore."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from hydra.conf import HydraConf
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from denoisers.cli.config import CURVE_KEYS, GROUPS, RULES, Config
from denoisers.data.amount import require_one_rank
from denoisers.errors import UserError
from denoisers.settings import flatten
from denoisers.training.presets import CONF, preset


def refuse_ignored(config: Config, composed: DictConfig, hydra: HydraConf) -> None:
    """Raises for the first setting that would have no effect on this run or point."""
    _refuse_hidden_configs(hydra)
    _refuse_unknown_keys(config, composed, hydra)
    if hydra.mode == RunMode.MULTIRUN:
        _check_point(config, hydra)
    else:
        _check_single_run(config, hydra)
    usual = _shipped(f"model/{hydra.runtime.choices['model']}").get("model.patch")
    if usual and "patch" not in config["data"] and config["model"].get("patch") != usual:
        raise UserError("model.patch has no effect on this data, which is not cut into patches")
    typed = any(re.match(r"\+*data\.beta=", override) for override in hydra.overrides.task)
    usual = _shipped(f"data/{hydra.runtime.choices['data']}").get("beta")
    if usual and (typed or config["data"].get("beta") != usual):
        require_one_rank(config["data"])
    if config["curve"] is not None:
        _check_curve(config, hydra)


@cache
def _shipped(name: str) -> dict[str, Any]:
    """A built-in YAML file's own settings, by dotted key; empty if there is no such file."""
    path = CONF / f"{name}.yaml"
    content: Any = OmegaConf.to_container(OmegaConf.load(path)) if path.exists() else {}
    return flatten(content)


def _refuse_hidden_configs(hydra: HydraConf) -> None:
    roots = [Path(place.path) for place in hydra.runtime.config_sources if place.schema == "file"]
    for group, name in hydra.runtime.choices.items():
        paths = [root / group / f"{name}.yaml" for root in roots]
        if len(roots) > 1 and len({path.resolve() for path in paths if path.exists()}) > 1:
            raise UserError(
                f"{group}={name} is built in, and hides your {group}/{name}.yaml; rename yours"
            )


def _refuse_unknown_keys(config: Config, composed: DictConfig, hydra: HydraConf) -> None:
    for key in config.keys() - RULES.keys() - {*GROUPS, "report"}:
        written = f"{OmegaConf.to_container(composed)} {OmegaConf.to_container(hydra)}"
        if not re.search(rf"\$\{{[^}}]*\b{re.escape(key)}\b", written):
            raise UserError(f"{key} is not a setting, and no ${{{key}}} refers to it")


def _refuse_typed(hydra: HydraConf, keys: str, reason: str) -> None:
    for override in hydra.overrides.hydra:
        if typed := re.match(rf"\+*({keys})=", override):
            raise UserError(f"{typed[1]} has no effect {reason}")


def _check_point(config: Config, hydra: HydraConf) -> None:
    _refuse_typed(hydra, r"hydra\.run\.dir", "in a sweep; its folder is hydra.sweep.dir")
    devices, nodes = config["trainer"]["devices"], config["trainer"]["num_nodes"]
    if (len(devices) if isinstance(devices, list) else devices) * nodes > 1:
        raise UserError("trainer.devices must be 1 in a sweep; DDP is for one large run")
    if config["resume"]:
        raise UserError("resume is for a single run; a sweep resumes from its own folder")


def _check_single_run(config: Config, hydra: HydraConf) -> None:
    reason = "on a single run; add -m (--multirun) to make it a sweep"
    _refuse_typed(hydra, r"hydra[./](sweep|launcher)[\w.]*", reason)
    if hydra.runtime.choices.get("cluster"):
        raise UserError(f"cluster has no effect {reason}")
    for key, value in config["report"].items():
        if value != _shipped("config")[f"report.{key}"]:
            raise UserError(f"report.{key} has no effect {reason}")


def _check_curve(config: Config, hydra: HydraConf) -> None:
    for key in config["curve"].keys() - CURVE_KEYS:
        raise UserError(f"curve.{key} is not a setting; curve has {', '.join(CURVE_KEYS)}")
    if "samples" not in config["curve"]:
        raise UserError("curve.samples must be given")
    data = _shipped(f"data/{hydra.runtime.choices['data']}")
    unset = {"resume": None, "data.samples": None}
    unset |= {"data.alpha": data["alpha"]} if "alpha" in data else {}
    unset |= {f"model.{key}": value for key, value in preset("model", "linear").items()}
    unset |= {f"trainer.{key}": value for key, value in preset("trainer", "default").items()}
    for key, value in flatten(config).items():
        obeyed = key in ("trainer.accelerator", "trainer.enable_progress_bar")
        unused = key in unset or key.startswith(("model.", "trainer."))
        if unused and not obeyed and value not in (None, unset.get(key)):
            name = "model" if hydra.runtime.choices["model"] != "linear" else key
            raise UserError(
                f"{name} has no effect with curve, which fits curve.estimators at curve.samples"
            )
