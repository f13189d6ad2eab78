"""Gives memory that has been freed back to the system, where the C library is glibc."""

import ctypes
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from warmgate.core.units import KB, MB

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LEAST_REST_SECONDS = 10.0
_REST_PER_WORK = 2000  # trimming locks the heap, for tens of milliseconds if that is large and full of holes


@contextmanager
def returning_freed_memory() -> Iterator[None]:
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "malloc_trim"):
        yield
        return
    # Or, once a large block has been freed, later ones are kept in the heap and outlast their use.
    libc.mallopt(_M_MMAP_THRESHOLD, 512 * KB)
    # With less, each turn of long requests would fault its pages in anew.
    libc.mallopt(_M_TRIM_THRESHOLD, 16 * MB)
    stopping = threading.Event()

    def trim() -> None:
        """`free` shrinks only the heap's top, so one live block there keeps all that a burst took."""
        worked = 0.0
        while not stopping.wait(max(_LEAST_REST_SECONDS, worked * _REST_PER_WORK)):
            began = time.thread_time()
            libc.malloc_trim(ctypes.c_size_t(0))
            worked = time.thread_time() - began

    threading.Thread(target=trim, name="warmgate-heap", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
