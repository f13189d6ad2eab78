"""Keeps routing's decisions in the data folder, so that a restart does not undo a rollback or a weight."""

import asyncio
import fcntl
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.decisions import Known, NewerFormatError, UnreadableError, amended, decode, encode

logger = logging.getLogger("warmgate")

_NAME = "rollbacks.json"
_LOCK = "rollbacks.lock"
_LOCK_TRIES, _LOCK_PAUSE = 200, 0.005


class RollbackFile:
    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._thread = ThreadPoolExecutor(1, "warmgate-rollbacks")
        self._complaint = ""

    def read(self) -> Known:
        """Raises SetupError."""
        try:
            return decode(self._folder.read(_NAME).encode())
        except NewerFormatError as error:
            raise SetupError(f"{self._folder.path / _NAME} {error}.") from None
        except UnreadableError as error:
            advice = "Deleting it resumes any canary that was rolled back"
            raise SetupError(f"{self._folder.path / _NAME} {error}. {advice}.") from None

    def replace(self, known: Known) -> None:
        """For the folder's only process."""
        self._thread.submit(self._write, known)

    async def flush(self) -> None:
        await asyncio.wrap_future(self._thread.submit(lambda: None))

    async def exchange(self, known: Known) -> Known | None:
        """For one of several."""
        return await asyncio.wrap_future(self._thread.submit(self._merge, known))

    def close(self) -> None:
        self._thread.shutdown()

    def _write(self, known: Known) -> None:
        try:
            self._folder.write(_NAME, encode(known).decode())
        except SetupError as error:
            logger.error("%s", error)

    def _merge(self, known: Known) -> Known | None:
        try:
            result, text = amended(self._folder.read(_NAME).encode(), known)
            return result if text is None else self._merge_under_lock(known)
        except (SetupError, NewerFormatError, OSError) as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                logger.error("Cannot keep %s: %s", self._folder.path / _NAME, error)
            return None

    def _merge_under_lock(self, known: Known) -> Known | None:
        with self._folder.private_file(_LOCK).open("r+b") as lock:
            if not _takes(lock.fileno()):
                return None
            result, text = amended(self._folder.read(_NAME).encode(), known)
            if text is not None:
                self._write_whole(text)
            return result

    def _write_whole(self, text: bytes) -> None:
        draft = self._folder.private_file(f"{_NAME}.new")
        draft.write_bytes(text + b"\n")
        draft.replace(self._folder.path / _NAME)


def _takes(lock: int) -> bool:
    """A worker that froze while it held the lock must not hold up the others for good."""
    for _ in range(_LOCK_TRIES):
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(_LOCK_PAUSE)
    return False
