"""Settings of the whole process, which only the command may change."""

import asyncio
import ctypes
import gc
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

_PR_SET_PDEATHSIG = 1


def loop_factory() -> Callable[[], asyncio.AbstractEventLoop]:
    try:
        import uvloop
    except ImportError:
        return asyncio.new_event_loop
    return uvloop.new_event_loop


def raise_open_file_limit() -> None:
    """A stream takes two descriptors, and the usual soft limit is 1,024 or less."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS reports no hard limit, yet refuses more than 10,240.
    for wanted in (65_536, 10_240):
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and allowed > soft:
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return


def end_with_parent() -> None:
    """On Linux, even if this process is frozen. Elsewhere a worker ends when its channel closes."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def settle_interpreter() -> None:
    """Keep the collector off what start-up made. Requests leave no cycles, so it can also run less often."""
    gc.freeze()
    gc.set_threshold(2500)  # more would make each collection long
    sys.setswitchinterval(0.001)  # the longest that the disk's thread can keep the loop waiting
