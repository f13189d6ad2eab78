"""One worker process, as the gateway sees it. A thread of its own does all that can block."""

import asyncio
import logging
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from warmgate.core.units import MB
from warmgate.documents.structure import DocumentError
from warmgate.documents.workers.replies import Done, Failed, OutOfMemory, Reply

logger = logging.getLogger("warmgate")

_START_SECONDS = 120.0
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Process:
    def __init__(self, seconds: float, memory: int, preloaded: Sequence[str]) -> None:
        self._seconds, self._memory = seconds, memory
        self._thread = ThreadPoolExecutor(1, "warmgate-documents")
        self._spawned = self._thread.submit(_spawn, seconds, memory, preloaded)
        self._ready = self._thread.submit(self._receive)
        self._is_sound = True
        self._ended: asyncio.Future[None] | None = None

    def is_usable(self) -> bool:
        if not self._is_sound or not self._spawned.done():
            return self._is_sound
        return self._spawned.exception() is None and self._spawned.result().poll() is None

    async def run(self, function: Callable[..., object], arguments: tuple[object, ...]) -> object:
        self._is_sound = False  # until it has answered
        await self._start()
        try:
            async with asyncio.timeout(self._seconds):
                reply = await asyncio.wrap_future(self._thread.submit(self._ask, function, arguments))
        except TimeoutError:
            limit = f"the time limit of {self._seconds:g} s (documents.worker_time)"
            raise DocumentError("invalid_file", f"Reading the file took more than {limit}.") from None
        if self._ended:
            raise DocumentError("server_error", "The gateway is shutting down.")
        if reply is None:
            cause = f"The file may be damaged, or need more than {self._memory_limit()}."
            raise DocumentError("server_error", f"The file's reader crashed ({self._last_words()}). {cause}")
        if isinstance(reply, OutOfMemory):
            raise DocumentError("invalid_file", f"Reading the file needs more than {self._memory_limit()}.")
        if isinstance(reply, Failed):
            logger.warning("A document's reader raised %s at:\n%s", reply.exception, reply.frames)
            raise DocumentError("server_error", f"The file's reader failed with {reply.exception}.")
        self._is_sound = True
        if isinstance(reply, Done):
            return reply.result
        raise reply

    def end(self) -> asyncio.Future[None]:
        """Kills it at once. The future is done when nothing of it is left."""
        if self._ended is None:
            self._spawned.add_done_callback(_kill)
            self._ended = asyncio.wrap_future(self._thread.submit(self._reap))
            self._thread.shutdown(wait=False)
        return self._ended

    async def _start(self) -> None:
        try:
            async with asyncio.timeout(_START_SECONDS):
                greeting = await asyncio.wrap_future(self._ready)
        except OSError as error:  # TimeoutError is one
            cause = error.strerror or f"no answer in {_START_SECONDS:g} s"
            raise DocumentError("server_error", f"The file's reader could not start: {cause}.") from error
        if self._ended:
            raise DocumentError("server_error", "The gateway is shutting down.")
        if greeting is None:
            cause = f"({self._last_words()}). It may need more than {self._memory_limit()}."
            raise DocumentError("server_error", f"The file's reader could not start {cause}")

    def _ask(self, function: Callable[..., object], arguments: tuple[object, ...]) -> Reply | None:
        pipe = self._spawned.result().stdin
        assert pipe is not None
        job = pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)
        with suppress(OSError):  # it has died, and reading tells how
            pipe.write(len(job).to_bytes(8))
            pipe.write(job)
            pipe.flush()
        return self._receive()

    def _receive(self) -> Reply | None:
        """None if it has died."""
        child = self._spawned.result()
        assert child.stdout is not None
        try:
            reply: Reply = pickle.load(child.stdout)
        except (EOFError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                child.wait(1)
            return None
        return reply

    def _reap(self) -> None:
        if self._spawned.exception() is None:
            with suppress(OSError), self._spawned.result() as child:  # closes its pipes
                child.wait()

    def _last_words(self) -> str:
        status = self._spawned.result().returncode or 0
        return f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"

    def _memory_limit(self) -> str:
        return f"the memory limit of {self._memory // MB} MB (documents.worker_memory)"


def _spawn(seconds: float, memory: int, preloaded: Sequence[str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [
            sys.executable,
            "-P",
            "-m",
            "warmgate.documents.workers.child",
            str(seconds),
            str(memory),
            *preloaded,
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
        # Ctrl-C is for the gateway, which ends its workers in good order.
        process_group=0 if os.name == "posix" else None,
    )


def _kill(spawned: Future[subprocess.Popen[bytes]]) -> None:
    if spawned.exception() is None:
        spawned.result().kill()
