"""Lightning's Trainer, built for one model and kept from touching anything else."""

import logging
import os
import signal
import tempfile
import threading
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.loggers import Logger, TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO

from denoisers.callbacks.checkpoints import ResumePosition
from denoisers.data.module import ResidentData
from denoisers.errors import UserError
from denoisers.io import checkpoint
from denoisers.linalg.device import has_bfloat16, pick_device
from denoisers.models.denoiser import Denoiser
from denoisers.training.options import TrainerOptions

_USUAL: dict[str, Any] = {
    "enable_model_summary": False,
    "use_distributed_sampler": False,
    "num_sanity_val_steps": 0,
}


class CheckpointFiles(TorchCheckpointIO):
    """Atomic on writing; checked and migrated on reading. `extra` is stored in every checkpoint."""

    def __init__(self, extra: dict[str, Any]) -> None:
        super().__init__()
        self.extra = extra

    def save_checkpoint(
        self, content: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        checkpoint.write(content | self.extra, Path(path))

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return checkpoint.read(Path(path))


@contextmanager
def _as_user_errors() -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"trainer: {str(error).splitlines()[0]}") from error


@contextmanager
def contained(options: TrainerOptions) -> Iterator[None]:
    """Silences Lightning's tips, and puts back the process-wide state that a Trainer changes."""
    loggers = [logging.getLogger(f"lightning{part}") for part in ("", ".pytorch", ".fabric")]
    levels, cudnn = [logger.level for logger in loggers], torch.backends.cudnn
    benchmark, deterministic = cudnn.benchmark, torch.are_deterministic_algorithms_enabled()
    interrupt = signal.getsignal(signal.SIGINT)
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(), torch.enable_grad():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        cudnn.benchmark = benchmark
        if "deterministic" in options.others:
            torch.use_deterministic_algorithms(deterministic)
        if interrupt is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, interrupt)


def _placement(options: TrainerOptions) -> dict[str, Any]:
    # Unless Slurm started a task for each process, Lightning is to start them itself.
    by_slurm = options.processes > 1 and int(os.environ.get("SLURM_NTASKS", 0)) > 1
    own = options.processes == 1 or ("SLURM_NTASKS" in os.environ and not by_slurm)
    if own and options.num_nodes > 1:
        raise UserError(
            f"`num_nodes` above 1 needs a Slurm task for each of the {options.processes} processes"
        )
    return {
        "accelerator": pick_device(options.accelerator, "accelerator").type,
        "devices": options.devices,
        "num_nodes": options.num_nodes,
        "plugins": [LightningEnvironment()] * own,
    }


def place_of(options: TrainerOptions) -> tuple[torch.device, bool]:
    """This process's device, and whether it is the one that writes."""
    if options.devices == 1 and options.num_nodes == 1:
        return pick_device(options.accelerator, "accelerator"), True
    with contained(options), _as_user_errors():
        strategy = options.others.get("strategy", "auto")
        probe = Trainer(
            **_placement(options),
            strategy=strategy if isinstance(strategy, str) else "auto",
            logger=False,
        )
        return probe.strategy.root_device, probe.is_global_zero


def precision_of(options: TrainerOptions, model: Denoiser) -> str:
    if model.closed_form:
        return "64-true"
    if options.precision != "auto":
        return options.precision_name
    return "bf16-mixed" if model.suits_bfloat16 and has_bfloat16(model.source.device) else "32-true"


def own_loggers(options: TrainerOptions, root: Path) -> list[Logger]:
    given = options.others.get("logger") or []
    if given is True:
        return [TensorBoardLogger(options.others.get("default_root_dir") or root)]
    return list(given) if isinstance(given, list | tuple) else [given]


def make_trainer(
    options: TrainerOptions,
    model: Denoiser,
    callbacks: list[Callback],
    loggers: list[Logger],
    files: CheckpointFiles,
    folder: Path | None,
) -> Trainer:
    # Under Slurm, Lightning resumes from any hpc_ckpt_* in its root, so it gets one of its own.
    root = folder / "lightning" if folder else Path(tempfile.gettempdir(), uuid.uuid4().hex)
    if any(Path(options.others.get("default_root_dir") or root).glob("hpc_ckpt_*")):
        raise UserError("`default_root_dir` holds an hpc_ckpt_* file, which Lightning would resume")
    callbacks, placement = [ResumePosition(), *callbacks, *options.callbacks], _placement(options)
    plugins = options.others.get("plugins") or []
    ours: dict[str, Any] = {
        "callbacks": callbacks,
        "logger": loggers or False,
        "plugins": [
            files,
            *placement.pop("plugins"),
            *(plugins if isinstance(plugins, list) else [plugins]),
        ],
        "max_epochs": model.epochs,
        "max_steps": model.max_steps or -1,
        "max_time": options.max_time,
        # A closed-form model keeps its own float64, and Lightning is to cast nothing.
        "precision": "32-true" if model.closed_form else precision_of(options, model),
        "enable_progress_bar": any(isinstance(each, ProgressBar) for each in callbacks),
    }
    usual: dict[str, Any] = {
        "limit_val_batches": 0 if model.validation is None else 1.0,
        "default_root_dir": root,
        "enable_checkpointing": any(isinstance(each, Checkpoint) for each in callbacks),
    }
    with _as_user_errors():
        return Trainer(**_USUAL | usual | dict(options.others) | placement | ours)


def fit(trainer: Trainer, model: Denoiser, resume: Path | None) -> None:
    validates = model.validation is not None
    watched = [getattr(each, "monitor", None) for each in trainer.callbacks]  # type: ignore[attr-defined]
    if "risk/validation" in watched and not validates:
        raise UserError("risk/validation needs pairs to be held out; set `validation` above 0")
    data = ResidentData(model.batch, 1 if model.solves_epochs else model.epoch_steps, validates)
    try:
        trainer.fit(model, datamodule=data, ckpt_path=resume, weights_only=True)
    except MisconfigurationException as error:
        raise UserError(f"trainer: {str(error).splitlines()[0]}") from error
    except SystemExit as stop:  # Lightning's answer to Ctrl-C, and with status 0 to SIGTERM
        if isinstance(stop.__context__, KeyboardInterrupt) or not stop.code:
            raise KeyboardInterrupt from None
        raise
    model.to(model.source.device)  # Lightning leaves it on the CPU
    # A limit may have cut the last epoch short. No hook does this: a run that is resumed after its
    # last epoch calls none, and must choose the same weights.
    model.validate()
