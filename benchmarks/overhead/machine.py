"""The hardware that the benchmark runs on."""

import os
import platform
import time
from pathlib import Path

from . import proctree
from .errors import UnavailableError

_IDLE, _IO_WAIT = 4, 5  # columns of /proc/stat


def two_cores() -> tuple[int, int]:
    """Two that are not threads of one physical core, where there is a choice."""
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        raise UnavailableError("the benchmark needs two cores")
    return first, next((core for core in others if _siblings(core) != _siblings(first)), others[0])


def describe() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return (
        f"{next(models, platform.machine())}, {os.cpu_count()} cores, {memory / 1e9:.0f} GB, "
        f"Linux {platform.release()}, Python {platform.python_version()}"
    )


class Interference:
    """How much of some cores went to programs other than this one and its children, since construction."""

    def __init__(self, cores: set[int]) -> None:
        self._cores = cores
        self._began = time.monotonic()
        self._accounted_before = self._idle_or_ours()

    def share(self) -> float:
        capacity = (time.monotonic() - self._began) * len(self._cores)
        return max(0, 1 - (self._idle_or_ours() - self._accounted_before) / capacity)

    def _idle_or_ours(self) -> float:
        names = {f"cpu{core}" for core in self._cores}
        rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
        idle_ticks = sum(int(row[_IDLE]) + int(row[_IO_WAIT]) for row in rows if row[0] in names)
        return idle_ticks / os.sysconf("SC_CLK_TCK") + proctree.cpu_seconds(os.getpid())


def _siblings(core: int) -> str:
    listing = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
    return listing.read_text() if listing.exists() else str(core)
