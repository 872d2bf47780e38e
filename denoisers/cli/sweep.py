"""What turns a Hydra multirun into a sweep: one progress bar, requeued points, and a report."""

import itertools
import sys
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from denoisers.cli.arguments import quoted, with_override
from denoisers.cli.config import report_settings
from denoisers.cli.startup import one_line_errors, quick_imports
from denoisers.cli.workers import time_to_save, wait_for_submitted
from denoisers.errors import UserError, describe
from denoisers.io.storage import remove_abandoned
from denoisers.report.sweep_folder import Status, SweepFolder


def planned_points(config: DictConfig) -> list[str]:
    """The overrides that tell each point from the others, in Hydra's order of jobs."""
    params = config.hydra.sweeper.get("params") or {}
    given = [f"{key}={value}" for key, value in params.items()] + list(config.hydra.overrides.task)
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    choices = {
        override.get_key_element(): list(override.sweep_string_iterator())
        if override.is_sweep_override()
        else [override.get_value_element_as_str()]
        for override in parser.parse_overrides(given)
    }
    swept = {key: values for key, values in choices.items() if len(values) > 1} or choices
    named = [[f"{key.lstrip('+')}={value}" for value in values] for key, values in swept.items()]
    return list(map(" ".join, itertools.product(*named)))


class Sweep:
    """The sweep that this process has launched. It outlives a launcher that gives up."""

    current: ClassVar["Sweep | None"] = None

    def __init__(self, config: DictConfig) -> None:
        from denoisers.io.progress import Bar  # --help need not wait for rich

        self.folder = SweepFolder(Path(config.hydra.sweep.dir))
        self._launcher = config.hydra.launcher
        points = planned_points(config)
        self.folder.begin(points, report_settings(dict(config.report)))
        remove_abandoned(self.folder.path)
        remove_abandoned(self.folder.path / "report")
        self._began = (self.folder.path / "sweep.json").stat().st_mtime
        self._statuses = [Status("waiting")] * len(points)
        self._at_last_failure: list[Status] = []
        self._over = threading.Event()
        bar = Bar("point", len(points), config.trainer.enable_progress_bar)
        watcher = threading.Thread(target=self._watch, args=[bar])
        watcher.start()
        self.cleanup = ExitStack()
        self.cleanup.callback(watcher.join)
        self.cleanup.callback(self._over.set)
        if "joblib" in self._launcher._target_:
            self.cleanup.enter_context(time_to_save(self._running))

    def _read(self) -> list[Status]:
        self._statuses = statuses = [
            status if status.is_final else self.folder.status(point)
            for point, status in enumerate(self._statuses)
        ]
        return statuses

    def _running(self) -> dict[int, str]:
        return {
            i: status.detail for i, status in enumerate(self._read()) if status.state == "running"
        }

    def _watch(self, bar: Any) -> None:
        with bar:
            over = False
            while not over:
                over = self._over.wait(0.5)
                counts = Counter(status.state for status in self._read() if status.is_final)
                note = ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))
                bar.show(counts.total(), note)

    def requeue(self) -> bool:
        """After the launcher has failed: whether to launch again. It is not if nothing moved on."""
        wanted = wait_for_submitted(self._launcher, self._began)
        for point in self._running():
            self.folder.record(point, Status("died"))
        before, self._at_last_failure = self._at_last_failure, self._read()
        unfinished = not all(status.is_final for status in self._at_last_failure)
        return wanted and unfinished and self._at_last_failure != before

    def report(self) -> None:
        """Writes the report, if any point has a result."""
        if not any(status.state in ("done", "reused") for status in self._read()):
            return
        with quick_imports("denoisers.report.writing"):
            from denoisers.report.writing import write_report
        try:
            print(write_report(self.folder.path))
        except Exception as error:
            keys = {"x": "report.x", "y": "report.metric"}
            reason = describe(error, lambda name: keys.get(name, name)) or repr(error)
            raise UserError(f"the points are kept, but there is no report: {reason}") from error

    def finish(self) -> None:
        """Lists the failures, writes the report, and raises if a point has no result."""
        failures = self.folder.failures()
        for failure in failures:
            print(f"failed  {failure}", file=sys.stderr)
        self.report()
        if failures:
            raise UserError(f"{len(failures)} of {len(self._statuses)} points failed")


class SweepCallback(Callback):
    """Named in conf/config.yaml: Hydra's word to `supervise` that a multirun has begun."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        with one_line_errors():  # Hydra turns any exception but SystemExit into a warning
            Sweep.current = Sweep.current or Sweep(config)

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **_: Any) -> None:
        job_return.cfg = job_return.hydra_cfg = None  # the launcher keeps these for every job


def supervise(launch: Callable[[list[str]], None], arguments: list[str]) -> None:
    """Calls `launch`. If that begins a sweep, sees it through dead workers to its report."""
    interrupted = False
    try:
        while not _launched(launch, arguments):
            assert Sweep.current
            folder = quoted(str(Sweep.current.folder.path))  # by default it is named by the time
            arguments = with_override(arguments, f"hydra.sweep.dir={folder}")
    except KeyboardInterrupt:
        interrupted = True
    finally:
        sweep, Sweep.current = Sweep.current, None
        if sweep:
            sweep.cleanup.close()
    if interrupted:
        if sweep:
            sweep.report()
        raise KeyboardInterrupt
    if sweep:
        sweep.finish()


def _launched(launch: Callable[[list[str]], None], arguments: list[str]) -> bool:
    """False if a worker died, and the sweep should be launched again."""
    try:
        launch(arguments)
    except Exception as error:
        if Sweep.current is None or isinstance(error, UserError | OSError):
            raise
        if Sweep.current.requeue():
            return False
        reason = (str(error).strip() or repr(error)).splitlines()[0]
        print(f"the launcher stopped: {reason}", file=sys.stderr)
    return True
