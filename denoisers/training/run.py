"""One fit: a source, a model and the Trainer's options in; a fitted model out."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lightning import Callback
from lightning.pytorch.loggers import Logger

from denoisers.callbacks.checkpoints import LastCheckpoint
from denoisers.callbacks.examples import Examples
from denoisers.callbacks.prediction import RiskHistory, Row
from denoisers.callbacks.progress import EpochProgress
from denoisers.data.source import Source
from denoisers.io import progress
from denoisers.io.run_folder import LAST, MODEL
from denoisers.models.denoiser import Denoiser
from denoisers.models.network import Network
from denoisers.prediction import Prediction, prediction_for
from denoisers.restoring.fitted import FittedModel
from denoisers.settings import flatten
from denoisers.training import trainer as lightning_trainer
from denoisers.training.interference import loop_of
from denoisers.training.options import TrainerOptions
from denoisers.training.output import Output
from denoisers.training.result import costs, on_whole_images, provenance, risks


def train(
    make_source: Callable[..., Source],
    make_model: Callable[..., Denoiser],
    options: TrainerOptions,
    *,
    theory: bool = True,
    output: Output | None = None,
    resume: Path | None = None,
    record: dict[str, Any] | None = None,
    announce: bool = False,
) -> FittedModel | None:
    """Trains `make_model(source=make_source(device=...))`.

    `record` is stored with the result and in checkpoints. With `announce`, how the data was read
    is printed, and even a short fit draws its bar. In a distributed run only the first process
    gets a model.
    """
    started, record = time.perf_counter(), record or {}
    with ExitStack() as cleanup:
        device, leader = lightning_trainer.place_of(options)
        cleanup.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        if torch.is_inference_mode_enabled():
            cleanup.enter_context(torch.inference_mode(False))
        cleanup.enter_context(progress.shown(leader and options.enable_progress_bar))
        source = make_source(device=device)
        model = make_model(source=source)
        model.watched = bool(options.callbacks)
        model.prepare(loop_of(options))
        if announce and leader and (lines := source.description()):
            print(*lines, sep="\n", file=sys.stderr)
        prediction = Prediction("it was not asked for")
        if source.targets != "clean":
            prediction = Prediction("there is no clean data")
        elif theory:
            prediction = prediction_for(model.estimator, source, model.epochs)

        loggers = lightning_trainer.own_loggers(options, output.folder if output else Path())
        if logs := bool(output and leader and options.others.get("logger") is not False):
            assert output is not None
            cleanup.callback(output.events.close)
            loggers.append(output.events)
        history = RiskHistory(prediction, source.variance)
        for logger in loggers:
            logger.log_hyperparams(flatten(record.get("config", {})))
            history.listeners.append(partial(_log, logger))
        files = lightning_trainer.CheckpointFiles(record | {"device": device.type})
        with progress.Bar("epoch", model.expected_epochs, eager=announce) as bar:
            history.listeners.append((shown := EpochProgress(bar)).tell)
            if not (model.needs_trainer or output or resume or options.others or options.max_time):
                _solve(model, history)  # a Trainer would take several times as long as a small fit
            else:
                cleanup.enter_context(lightning_trainer.contained(options))
                callbacks: list[Callback] = [history, shown]
                if output and options.others.get("enable_checkpointing", True):
                    callbacks.append(LastCheckpoint(output.folder / LAST))
                if output and logs and isinstance(model, Network):
                    callbacks.append(Examples(source, output.show))
                folder = output.folder if output else None
                trainer = lightning_trainer.make_trainer(
                    options, model, callbacks, loggers, files, folder
                )
                lightning_trainer.fit(trainer, model, resume)
            history.begin(model)
            history.read()

        restorer, epochs = model.export(), len(history.rows) - 1
        result = risks(model, prediction, epochs)
        result["image_psnr"] = on_whole_images(restorer, source) if leader else None
        result |= source.estimates(restorer) if leader else {}
        result |= costs(model, restorer, epochs)
        result["precision"] = lightning_trainer.precision_of(options, model)
        result |= record | provenance(device, started)
        fitted = FittedModel(restorer, source.typical_sigma, result, history.rows)
        fitted.noise = source.measured_noise
        if output and output.checkpoint:
            files.extra |= fitted.content()
            trainer.save_checkpoint(output.folder / MODEL, weights_only=False)
        if output and logs:
            Examples(source, output.show).show(restorer, epochs)
            if output.figures:
                output.show_frequencies(model, prediction, epochs)
            output.events.finish()
    if output and leader:
        if output.figures:
            output.draw(fitted)
        output.finish(result)
    return fitted if leader else None


def _solve(model: Denoiser, history: RiskHistory) -> None:
    history.begin(model)
    for epoch in range(model.epochs):
        model.solve_epoch(epoch)
        model.validate()
        history.record(model)


def _log(logger: Logger, first: int, rows: list[Row]) -> None:
    for step, row in enumerate(rows, first):
        logger.log_metrics({f"risk/{name}": risk for name, risk in row.items()}, step)
    logger.save()
