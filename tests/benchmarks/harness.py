"""Timing a contender in a process of its own.

A contender is a function `f(clock, *arguments)`. It builds its model afresh, does the work that
counts inside `with clock:`, and returns an answer that can be compared with another contender's.
"""

import gc
import math
import multiprocessing
import os
import resource
import signal
import statistics
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

RUNS = 3
ENOUGH = 0.5
"""Seconds after which repeating stops, once there are RUNS timed runs."""
PATIENCE = 2.5
"""Seconds after which it stops anyway."""
METHOD = (
    "Each contender has its own process and builds its model afresh for every run. A time is the median "
    f"wall time of the runs after a warm-up: at least {RUNS} runs and {ENOUGH} s, but no new run starts "
    f"after {PATIENCE} s. Where a first run alone takes that long, it is the time. Memory is resident "
    "memory at its peak, and includes Python with refdp and its libraries unless it is called added."
)

# Children fork from a small server: they skip the imports, and inherit none of this process's memory.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["refdp._api", "scipy.sparse.csgraph", "scipy.sparse.linalg", "sympy"])


@dataclass(frozen=True)
class Measurement:
    """What one contender did. If it failed, the numbers are NaN, so that no target can be met."""

    seconds: float = math.nan
    peak_bytes: float = math.nan
    added_bytes: float = math.nan
    answer: object = None
    failure: str = ""


@dataclass(frozen=True)
class Bench:
    """The options of one run, and a folder for its files."""

    seed: int
    quick: bool
    limit: float
    qvbs: Path | None
    folder: Path

    def size(self, full, quick):
        return quick if self.quick else full

    def measure(self, contender, *arguments, warm_up=None):
        """`warm_up` is the arguments for a small job, where a first run would mostly compile code."""
        receiver, sender = _PROCESSES.Pipe(duplex=False)
        child = _PROCESSES.Process(target=_serve, args=(sender, contender, arguments, warm_up, self.quick))
        child.start()
        sender.close()
        try:
            if not receiver.poll(self.limit):
                return Measurement(failure=f"over {self.limit:g} s")
            measurement = receiver.recv()
            child.join(5)  # time to release its locks
            return measurement
        except EOFError:
            child.join()
            return Measurement(failure=f"crashed with status {child.exitcode}")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.kill()
            child.join()
            receiver.close()


def _peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Clock:
    def __init__(self):
        self.times, self.peaks = [], []

    def __enter__(self):
        self.start = time.perf_counter()

    def __exit__(self, *_):
        self.times.append(time.perf_counter() - self.start)
        self.peaks.append(_peak_bytes())


def _repeat(contender, arguments, warm_up, once):
    if warm_up is not None:
        contender(Clock(), *warm_up)
    clock, before, start = Clock(), _peak_bytes(), time.perf_counter()
    cold = int(warm_up is None)
    while True:
        answer = contender(clock, *arguments)
        spent = time.perf_counter() - start
        if once or spent > PATIENCE or (spent > ENOUGH and len(clock.times) >= RUNS + cold):
            seconds = statistics.median(clock.times[cold:] or clock.times)
            return Measurement(seconds, clock.peaks[0], clock.peaks[0] - before, answer)
        gc.collect()


def _serve(sender, *job):
    os.setsid()  # so that whatever the contender starts ends with it
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # peers print, and the tables own standard output
    try:
        sender.send(_repeat(*job))
    except Exception as error:
        sender.send(Measurement(failure=" ".join(f"{type(error).__name__}: {error}".split())[:200]))
