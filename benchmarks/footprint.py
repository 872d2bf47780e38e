"""A command's time and peak memory, in a process of its own that has done its imports."""

import multiprocessing
import resource
import shlex
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

import psutil
from timing import MODE, ROOT
from worker import invoke

_PRELOADED = ["denoisers.cli.run", "denoisers.report.writing", "onnxscript", "footprint"]


class Footprint(NamedTuple):
    """`error` is the command's own message, if it gave up."""

    seconds: float
    megabytes: float
    error: str | None


def _measure(command, room, cpu_time):
    before = psutil.Process().memory_info()
    if room:
        resource.setrlimit(resource.RLIMIT_AS, (before.vms + room, before.vms + room))
    clock = time.process_time if cpu_time else time.perf_counter
    start, error = clock(), None
    try:
        invoke(ROOT, shlex.split(command))
    except SystemExit as stop:
        error = str(stop.code)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Footprint(clock() - start, (peak - before.rss) / 1e6, error)


def footprint(command, room=None):
    """With `room`, the address space is capped at so many bytes more than the imports take."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    with ProcessPoolExecutor(1, context) as pool:
        try:
            return pool.submit(_measure, command, room, MODE.cpu_time).result()
        except BrokenProcessPool:
            return Footprint(0, 0, "its process DIED")
