"""Clocks, memory readings and tables."""

import multiprocessing
import os
import platform
import subprocess
import sysconfig
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

MB = 1 << 20


def hardware() -> str:
    processor = platform.processor()
    if (cpuinfo := Path("/proc/cpuinfo")).exists():
        names = [line for line in cpuinfo.read_text().splitlines() if line.startswith("model name")]
        processor = names[0].split(":")[1].strip() if names else processor
    optimised = "--enable-optimizations" in (sysconfig.get_config_var("CONFIG_ARGS") or "")
    return (
        f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()} "
        f"built {'with' if optimised else 'without'} profile-guided optimisation."
    )


def resident_bytes() -> int:
    if (statm := Path("/proc/self/statm")).exists():
        return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) * 1024


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    """So that one subject's heap does not show in the next one's memory."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def microseconds_each(call: Callable[[Any], object], items: Sequence[Any], threads: int = 1) -> float:
    """Wall time over all the calls, which the threads share equally."""
    start = threading.Barrier(threads)
    began = []

    def work(share: Sequence[Any]) -> None:
        start.wait()
        began.append(time.perf_counter())
        for item in share:
            call(item)

    workers = [threading.Thread(target=work, args=(items[first::threads],)) for first in range(threads)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return (time.perf_counter() - min(began)) / len(items) * 1e6


class Stopwatch:
    """Times calls by the thread's CPU clock, so that another process's turn does not count as a pause."""

    def __init__(self) -> None:
        self.calls = 0
        self.total = self.longest = 0.0

    def time(self, call: Callable[..., Any], *arguments: object, **options: object) -> Any:
        began = time.thread_time()
        result = call(*arguments, **options)
        elapsed = time.thread_time() - began
        self.calls += 1
        self.total += elapsed
        self.longest = max(self.longest, elapsed)
        return result


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join([caption, "", *(f"| {' | '.join(map(str, line))} |" for line in lines)])
