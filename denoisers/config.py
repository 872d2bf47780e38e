"""A run's config as plain checked data, and what identifies a run."""

import hashlib
import json
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from denoisers.errors import UserError
from denoisers.rules import checked_tree

Config = dict[str, Any]
_PATHS = ("path", "test_path", "noisy_path", "kernel")


def plain(config: DictConfig) -> Config:
    try:
        tree: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} must be given") from error
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    for group in ("model", "data", "trainer"):
        if not isinstance(tree.get(group), dict):
            raise UserError(f"{group} must name a config in conf/{group}")
    return checked_tree(tree)


def _files_stamp(config: Config) -> list[tuple[str, int, int]]:
    stamp = []
    for given in filter(None, map(config["data"].get, _PATHS)):
        root = Path(given).expanduser()
        if not root.exists():
            key = next(key for key in _PATHS if config["data"].get(key) == given)
            raise UserError(f"data.{key} does not exist: {given}")
        files = (
            sorted(path for path in root.rglob("*") if path.is_file()) if root.is_dir() else [root]
        )
        stamp += [
            (str(path.relative_to(root)), path.stat().st_size, path.stat().st_mtime_ns)
            for path in files
        ]
    return stamp


def _digest(value: object) -> str:
    # 2 and 2.0 are the same setting.
    canonical = json.loads(json.dumps(value, default=str), parse_int=float)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()[:10]


def identities(config: Config) -> dict[str, str]:
    """Digests: `data` and `model` must match to resume a run, and `run` to reuse its result."""
    data = _digest([config["data"], config["seed"], _files_stamp(config)])
    model = _digest(config["model"])
    trainer = {
        key: value for key, value in config["trainer"].items() if key != "enable_progress_bar"
    }
    rest = [trainer, config.get("curve"), config.get("checkpoint")]
    return {"data": data, "model": model, "run": _digest([data, model, rest])}
