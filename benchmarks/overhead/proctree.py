"""What Linux knows about a process and all its descendants."""

import ipaddress
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Positions in /proc/PID/stat, counted from the field after the command's name.
_PARENT, _REAPED_USER_TICKS, _REAPED_SYSTEM_TICKS = 1, 13, 14
_LISTENING = "0A"


def members(root: int) -> list[int]:
    everyone = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    parents = dict(_of_each(everyone, lambda pid: (pid, int(_stat(pid)[_PARENT]))))
    tree = [root]
    for member in tree:
        tree.extend(pid for pid, parent in parents.items() if parent == member)
    return tree


def cpu_seconds(root: int) -> float:
    """User and system time, with that of threads and children that have ended."""
    return sum(_of_each(members(root), _cpu_seconds))


def resident_bytes(root: int) -> int:
    pages = _of_each(members(root), lambda pid: int(Path(f"/proc/{pid}/statm").read_text().split()[1]))
    return sum(pages) * os.sysconf("SC_PAGE_SIZE")


def allowed_cores(root: int) -> set[int]:
    return set().union(*_of_each(_threads(root), os.sched_getaffinity))


def allow_cores(root: int, cores: set[int]) -> None:
    list(_of_each(_threads(root), lambda thread: os.sched_setaffinity(thread, cores)))


def listening_addresses(root: int) -> list[ipaddress.IPv4Address | ipaddress.IPv6Address]:
    folders = _of_each(members(root), lambda pid: list(Path(f"/proc/{pid}/fd").iterdir()))
    owned = set(_of_each([link for folder in folders for link in folder], os.readlink))
    tables = [table for table in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if table.exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [_address(row[1]) for row in rows if row[3] == _LISTENING and f"socket:[{row[9]}]" in owned]


def _threads(root: int) -> list[int]:
    tasks = _of_each(members(root), lambda pid: os.listdir(f"/proc/{pid}/task"))
    return [int(thread) for task in tasks for thread in task]


def _address(field: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    digits = field.partition(":")[0]
    words = (int(digits[at : at + 8], 16) for at in range(0, len(digits), 8))
    return ipaddress.ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))


def _cpu_seconds(pid: int) -> float:
    # The id that clock_getcpuclockid(3) gives. That clock counts nanoseconds; /proc counts 10 ms ticks.
    process_clock = (~pid << 3) | 2
    stat = _stat(pid)
    reaped_ticks = int(stat[_REAPED_USER_TICKS]) + int(stat[_REAPED_SYSTEM_TICKS])
    return time.clock_gettime(process_clock) + reaped_ticks / os.sysconf("SC_CLK_TCK")


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()


def _of_each(things: list[T], read: Callable[[T], R]) -> Iterator[R]:
    for thing in things:
        # It may have gone since it was listed.
        with suppress(FileNotFoundError, ProcessLookupError):
            yield read(thing)
