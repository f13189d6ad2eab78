"""A lock between the processes of one host. It ends with its holder."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from warmgate.stores.documents.storage import StorageError

_PATIENCE_SECONDS = 60.0
_PAUSE_SECONDS = 0.003


class FolderLock:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._turn = asyncio.Lock()  # so that one task of this process asks at a time

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                descriptor = await self._take()
        except TimeoutError:
            raise StorageError(f"another worker has kept them for {_PATIENCE_SECONDS:g} s") from None
        except OSError as error:
            raise StorageError(error.strerror) from None
        try:
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # a child that is being started has a copy
            os.close(descriptor)

    async def _take(self) -> int:
        async with self._turn:
            descriptor = os.open(self._folder, os.O_RDONLY)
            try:
                while not _try_lock(descriptor):  # noqa: ASYNC110
                    await asyncio.sleep(_PAUSE_SECONDS)
            except BaseException:
                os.close(descriptor)
                raise
            return descriptor


@contextmanager
def locked_file(path: Path) -> Iterator[None]:
    """This one blocks."""
    with open(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
