"""What Hydra calls for each run or point. Torch is imported only once there is work to do."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hydra.conf import HydraConf
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from denoisers.cli.components import component
from denoisers.cli.config import Config, plain, spelling
from denoisers.cli.identity import Identity, identify
from denoisers.cli.ignored import refuse_ignored
from denoisers.cli.resume import claimed, tidy_finished
from denoisers.cli.startup import one_line_errors, quick_imports
from denoisers.errors import UserError, describe
from denoisers.io.results import read_result
from denoisers.io.run_folder import RESULT
from denoisers.io.storage import to_json, write_text
from denoisers.report.summary import summary
from denoisers.report.sweep_folder import Status, SweepFolder

# Hydra asks for a point's folder just before its job, which then need not list the files again.
_named_point: list[tuple[Config, Identity]] = []


def point_name(*, _root_: DictConfig) -> str:
    """A point's folder is named by its identity: a changed point is new, and the old is kept."""
    try:
        config = plain(OmegaConf.masked_copy(_root_, [str(k) for k in _root_ if k != "hydra"]))
        identity = identify(config)
    except (UserError, OSError):  # the job meets this again, and reports it
        return f"invalid-{_root_.hydra.job.num}"
    _named_point[:] = [(config, identity)]
    data = config["data"]
    sizes = [f"{k}={data[k]}" for k in ("images", "delta", "samples", "alpha") if data.get(k)]
    size = sizes[0].removesuffix(".0") if sizes else "all"
    model = "curve" if config["curve"] else _root_.hydra.runtime.choices.get("model")
    return re.sub(r"[^\w=.,-]", "_", f"{model},{size},seed={config['seed']},{identity['run']}")


def job(composed: DictConfig) -> None:
    """One run, or one point of a sweep, in the folder that Hydra has made for it."""
    hydra = HydraConfig.get()
    folder = Path(hydra.runtime.output_dir)
    try:
        if hydra.mode == RunMode.MULTIRUN:
            _point(composed, folder, hydra)
        else:
            _single(composed, folder, hydra)
    finally:
        _named_point.clear()
        with suppress(OSError):
            folder.rmdir()  # only if it is empty


def _prepared(composed: DictConfig, hydra: HydraConf) -> tuple[Config, Identity]:
    config, identity = _named_point.pop() if _named_point else (plain(composed), None)
    refuse_ignored(config, composed, hydra)
    names = {group: hydra.runtime.choices[group] for group in ("model", "data")}
    return config | {"names": names}, identity or identify(config)


def _finished(folder: Path, identity: Identity) -> dict[str, Any] | None:
    result = read_result(folder / RESULT)
    if not result or result["identity"]["run"] != identity["run"]:
        return None
    tidy_finished(folder, identity)
    return result


def _single(composed: DictConfig, folder: Path, hydra: HydraConf) -> None:
    with one_line_errors(spelling(composed)):
        config, identity = _prepared(composed, hydra)
        result = _finished(folder, identity) or _work(config, folder, identity, in_sweep=False)
        if result is not None:
            print(summary(result, folder))


def _point(composed: DictConfig, folder: Path, hydra: HydraConf) -> None:
    """Records a failure and does not raise it, so that no launcher loses other points over it."""
    sweep, number = SweepFolder(Path(hydra.runtime.cwd, hydra.sweep.dir)), int(hydra.job.num)
    before, status = sweep.status(number), Status("interrupted")
    if before.is_final:  # the sweep was launched again for the sake of other points
        return
    try:
        config, identity = _prepared(composed, hydra)
        if _finished(folder, identity):
            status = Status("reused")
        else:
            sweep.record(number, Status("running", str(os.getpid())))
            attempt = _attempt_in_subprocess if before.state == "died" else _attempt
            status = attempt(config, str(folder), identity)
    except Exception as error:
        status = _failure(error, composed)
    finally:
        sweep.record(number, status)


def _failure(error: Exception, config: Config | DictConfig) -> Status:
    return Status("failed", describe(error, spelling(config)) or repr(error))


def _attempt(config: Config, folder: str, identity: Identity) -> Status:
    try:
        _work(config, Path(folder), identity, in_sweep=True)
    except Exception as error:
        return _failure(error, config)
    return Status("done")


def _attempt_in_subprocess(*arguments: Any) -> Status:
    """A point that may have killed its worker gets a process of its own, and so harms no other."""
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=json.dumps(arguments).encode(),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    with suppress(IndexError, TypeError, ValueError):
        if child.returncode == 0:
            return Status(*json.loads(child.stdout.splitlines()[-1]))
    return Status("failed", f"its process died twice, the second time with code {child.returncode}")


def _work(
    config: Config, folder: Path, identity: Identity, in_sweep: bool
) -> dict[str, Any] | None:
    with claimed(folder, config, identity, in_sweep) as resume:
        if config["curve"] is not None:
            return _curve(config, folder, identity)
        with quick_imports("denoisers.cli.run"):
            from denoisers.cli.run import run
        return run(config, folder, identity, resume, in_sweep)


def _curve(config: Config, folder: Path, identity: Identity) -> dict[str, Any]:
    with quick_imports("denoisers.training.learning_curve"):
        from denoisers.linalg.device import pick_device
        from denoisers.training.learning_curve import curve_points
        from denoisers.training.result import provenance
    started, device = (
        time.perf_counter(),
        pick_device(config["trainer"]["accelerator"], "accelerator"),
    )
    source = partial(component("data", config["data"]), seed=config["seed"], device=device)
    points = curve_points(source, **config["curve"], theory=config["theory"])
    record = {"points": points, "config": config, "identity": identity}
    write_text(folder / RESULT, to_json(record | provenance(device, started)))
    return {"points": points}


if __name__ == "__main__":
    print(f"\n{json.dumps(_attempt(*json.load(sys.stdin)))}")
