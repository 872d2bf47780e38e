"""Commands that are killed at random and started again, beside the same commands left alone."""

import hashlib
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from real_data import crops, shipped
from timing import environment, header, row, sized

# These jobs are over before a checkpoint is due, so they save far more often.
START = """
import pkgutil, sys
from denoisers.cli.startup import quick_imports
with quick_imports("denoisers.training.run"):
    import denoisers.callbacks.checkpoints, denoisers.training.run
denoisers.callbacks.checkpoints.SECONDS_BETWEEN_SAVES = 0.05
main = pkgutil.resolve_name(sys.argv.pop(1))
print(flush=True)
main()
"""
PROGRAMS = {
    "denoisers": "denoisers.cli.commands:main",
    "denoisers-train": "denoisers.cli.launch:main",
}


@dataclass(frozen=True)
class Job:
    """A `command` that writes to "out". Files that match `final` never change once they exist."""

    command: str
    final: tuple[str, ...]
    device_option: str = "--device="


JOBS = {
    "a sweep": Job(
        "denoisers-train -m data.n=32 model.batch_size=16 trainer.max_epochs=100 "
        "data.alpha=1,2,4,8 seed=0,1,2 hydra.sweep.dir=out",
        ("*/result.json", "report/results.csv"),
        "trainer.accelerator=",
    ),
    "`restore`": Job(
        "denoisers restore ../noisy out --steps 30", ("*.png", "denoiser/result.json")
    ),
    "`forecast`": Job(
        "denoisers forecast ../clean --sigma 0.1 --model unet --output out "
        "--set model.steps=80 --set model.width=8 --set model.batch_size=4",
        ("forecast.json", "forecast.png"),
    ),
}


def write_pictures(folder):
    clean = crops(shipped()["photographs"], (64, 64), 40)
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape)
    for name, pictures in {"clean": clean, "noisy": noisy}.items():
        (folder / name).mkdir()
        for index, picture in enumerate(pictures):
            iio.imwrite(folder / name / f"{index}.png", (255 * picture.clip(0, 1)).astype(np.uint8))


def start(job, folder, device):
    """The process, once it has done its imports."""
    program, *words = job.command.split()
    command = [sys.executable, "-c", START, PROGRAMS[program], *words, job.device_option + device]
    folder.mkdir(exist_ok=True)
    with (folder / "errors").open("w") as errors:
        pipes = {"stdout": subprocess.PIPE, "stderr": errors}
        process = subprocess.Popen(command, cwd=folder, env=environment(), **pipes)
    process.stdout.readline()
    return process


def content(path):
    if path.suffix != ".json":
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return json.loads(path.read_text(), object_hook=without_times)


def without_times(entries):
    """A forecast's advice quotes the minutes that its trainings took."""
    return {key: entries[key] for key in entries.keys() - {"seconds", "minutes", "advice"}}


def results(job, folder):
    paths = (path for pattern in job.final for path in (folder / "out").glob(pattern))
    return {path.relative_to(folder): content(path) for path in paths if path.name[0] != "."}


def listing(folder):
    """TensorBoard's files are named by the time."""
    paths = (str(path.relative_to(folder)) for path in folder.rglob("*"))
    return sorted(path.partition(".tfevents.")[0] for path in paths)


def wait_for_progress(process, folder):
    """Until a file that lasts has been written, so that the kills move through the whole job."""

    def written():
        found = set()
        for path in [*folder.glob("out/**/[!.]*"), *folder.glob("out/.unfinished-forecast.json")]:
            if path.name.endswith((".ckpt", ".png", ".csv", "result.json", "forecast.json")):
                with suppress(FileNotFoundError):
                    found.add((path, path.stat().st_mtime_ns))
        return found

    before = written()
    while process.poll() is None and written() <= before:
        time.sleep(0.005)


def trial(job, folder, device, kills):
    """The kills, the runs to the end, and the faults. A job that ends too soon is begun again."""
    whole = start(job, folder / "whole", device)
    began = time.perf_counter()
    if whole.wait():
        raise RuntimeError((folder / "whole/errors").read_text())
    seconds, expected = time.perf_counter() - began, results(job, folder / "whole")
    rng, landed, faults = random.Random(0), 0, set()
    runs = 0
    while landed < kills and not faults:
        runs += 1
        place, kept = folder / f"killed{runs}", {}
        while True:
            process = start(job, place, device)
            if landed < kills:
                if rng.random() < 0.7:
                    wait_for_progress(process, place)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(rng.random() ** 3 * seconds / 5)
                process.kill()
            status, now = process.wait(), results(job, place)
            if any(now.get(name) != before for name, before in kept.items()):
                faults.add("LOST a result")
            # Killed on its way out, a command has finished.
            if status != -signal.SIGKILL or listing(place) == listing(folder / "whole"):
                break
            landed, kept = landed + 1, now
        if status > 0:
            faults.add(f"FAILED: {(place / 'errors').read_text()[-300:]!r}")
        if now != expected:
            faults.add("a DIFFERENT result")
        if listing(place) != listing(folder / "whole"):
            faults.add(f"OTHER files: {set(listing(place)) ^ set(listing(folder / 'whole'))}")
    return landed, runs, faults


def main(device, only=()):
    header(
        "command", "times killed", "runs to the end", "results and files, against an unbroken run's"
    )
    for name, job in JOBS.items():
        if not only or any(text in name for text in only):
            with tempfile.TemporaryDirectory() as folder:
                write_pictures(Path(folder))
                landed, runs, faults = trial(job, Path(folder), device, sized(20, 1))
            row(name, landed, runs, "; ".join(sorted(faults)) or "the same, with nothing lost")
