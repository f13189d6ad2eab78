"""The program of a worker process. Jobs come on its standard input, and replies leave on its output."""

import math
import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from typing import BinaryIO

from warmgate.documents.structure import DocumentError
from warmgate.documents.workers.replies import Done, Failed, OutOfMemory, Reply

_NICENESS = 10
_GRACE_SECONDS = 10


def main(seconds: float, memory: int, preloaded: list[str]) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not pass for a reply
    jobs: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    _lower_priority()
    for module in preloaded:
        with suppress(ImportError):  # the job that needs it reports it
            import_module(module)
    _limit_memory(memory)
    reply = _packed(Done(None))
    while True:
        try:
            replies.write(reply)
            replies.flush()
        except BrokenPipeError:
            os._exit(0)
        del reply
        reply = _answer(jobs.get(), seconds)


def _listen(requests: BinaryIO, jobs: SimpleQueue[bytes]) -> None:
    """The pipe closes when the gateway ends, however it ends. So does this process then, even in a job."""
    try:
        while size := requests.read(8):
            jobs.put(requests.read(int.from_bytes(size)))
    except MemoryError:
        os._exit(1)
    os._exit(0)


def _answer(job: bytes, seconds: float) -> bytes:
    # The gateway keeps the time. This ends an orphan whose job never lets the listener run.
    _set_alarm(math.ceil(seconds) + _GRACE_SECONDS)
    try:
        function, arguments = pickle.loads(job)
        del job
        return _packed(Done(function(*arguments)))
    except DocumentError as error:
        return _packed(error)
    except MemoryError:
        pass  # answered below, once the traceback has let go of the job's memory
    except Exception as error:  # noqa: BLE001 - the gateway logs it and fails the file
        return _packed(Failed(type(error).__name__, "".join(traceback.format_tb(error.__traceback__))))
    finally:
        _set_alarm(0)
    return _packed(OutOfMemory())


def _packed(reply: Reply) -> bytes:
    return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)


def _set_alarm(seconds: int) -> None:
    if sys.platform != "win32":
        signal.alarm(min(seconds, 2**31 - 1))


def _lower_priority() -> None:
    if sys.platform != "win32":
        os.nice(_NICENESS)
    # A batch process never preempts the gateway. An idle one would get no turn at all on busy cores.
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _limit_memory(memory: int) -> None:
    if sys.platform == "linux":
        import resource

        _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        limit = memory if ceiling == resource.RLIM_INFINITY else min(memory, ceiling)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, ceiling))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold the file's text


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
