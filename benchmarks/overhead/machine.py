"""The hardware that the benchmark runs on."""

import os
import platform
from pathlib import Path

from .errors import UnavailableError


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


def _siblings(core: int) -> str:
    listing = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
    return listing.read_text() if listing.exists() else str(core)
