"""What Hydra calls for each run or point. Torch is imported only once there is work to do."""

import os
import time
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from denoisers.config import Config, identities, plain
from denoisers.errors import UserError, describe
from denoisers.startup import quick_imports
from denoisers.storage import read_result, write_text
from denoisers.summary import summary


def job(composed: DictConfig) -> None:
    hydra = HydraConfig.get()
    folder = Path(hydra.runtime.output_dir)
    if hydra.mode == RunMode.MULTIRUN:
        status = _point(composed, folder, hydra)
        write_text(Path(hydra.sweep.dir) / ".status" / str(hydra.job.num), status)
    else:
        _single(composed, folder, hydra)
    if not any(folder.iterdir()):
        folder.rmdir()


def _checked(composed: DictConfig, hydra: DictConfig) -> Config:
    """A user's config named like one of ours would be passed over in silence, so it is refused."""
    roots = [
        Path(source.path) for source in hydra.runtime.config_sources if source.schema == "file"
    ]
    for group, name in hydra.runtime.choices.items():
        found = {
            path.resolve() for root in roots if (path := root / group / f"{name}.yaml").exists()
        }
        if len(found) > 1:
            raise UserError(
                f"{group}={name} is built in, and hides your {group}/{name}.yaml; rename yours"
            )
    return plain(composed)


def _single(composed: DictConfig, folder: Path, hydra: DictConfig) -> None:
    try:
        config = _checked(composed, hydra)
        result = read_result(folder / "result.json")
        if result is None or result["identity"]["run"] != identities(config)["run"]:
            extending = (
                config["resume"]
                and folder.resolve() in (Path(config["resume"]).resolve() / "x").parents
            )
            if result is not None and not extending:
                raise UserError(f"hydra.run.dir: {folder} holds the result of another run")
            _work(config, folder, alone=True)
            result = read_result(folder / "result.json")
    except Exception:
        if not any(folder.iterdir()):
            folder.rmdir()
        raise
    if (
        result is not None
        and os.environ.get("LOCAL_RANK", "0") == os.environ.get("SLURM_PROCID", "0") == "0"
    ):
        print(f"output  {folder}" if "points" in result else summary(result, folder))


def _point(composed: DictConfig, folder: Path, hydra: DictConfig) -> str:
    """Never raises for a failure, so that no launcher loses other points over it."""
    try:
        config = _checked(composed, hydra)
        devices = config["trainer"]["devices"]
        if (len(devices) if isinstance(devices, list) else devices) * config["trainer"][
            "num_nodes"
        ] > 1:
            raise UserError("trainer.devices must be 1 in a sweep; DDP is for one large run")
        if config["resume"]:
            raise UserError("resume is for a single run; a sweep resumes from its own folder")
        if read_result(folder / "result.json") is not None:
            return "reused"
        _work(config, folder, alone=False)
    except Exception as error:
        return f"failed: {describe(error) or repr(error)}"
    return "done"


def _work(config: Config, folder: Path, alone: bool) -> None:
    if config["curve"] is None:
        with quick_imports("denoisers.run"):
            from denoisers.run import run
        run(config, folder, alone)
        return
    with quick_imports("denoisers.analysis.learning_curve"):
        from denoisers.analysis.learning_curve import curve_points
        from denoisers.data.device import pick_device
        from denoisers.result import write_result
    started, device = (
        time.perf_counter(),
        pick_device(config["trainer"]["accelerator"], "trainer.accelerator"),
    )
    points = curve_points(config["data"], config["seed"], device, **config["curve"])
    write_result(folder, {"points": points}, config, identities(config), device, started)
