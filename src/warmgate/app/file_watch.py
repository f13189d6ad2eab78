"""Notices that a file has changed, once it has stopped changing."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from warmgate.core.tasks import Tasks

LOOK_SECONDS = 0.5

_Signature = tuple[int, int, int, int] | None


class WatchedFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.as_read: _Signature = None

    def signature(self) -> _Signature:
        """It follows links, since Kubernetes changes a mounted file by swapping one."""
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def note_reading(self) -> None:
        """Called just before the file is read."""
        self.as_read = self.signature()


class FileWatch:
    def __init__(self, file: WatchedFile, on_change: Callable[[], Awaitable[None]], tasks: Tasks) -> None:
        self._file = file
        self._on_change = on_change
        self._tasks = tasks
        self._seen = file.as_read
        self._next_look = 0.0
        self._looking: asyncio.Task[None] | None = None

    def check_deadlines(self, now: float) -> None:
        if now >= self._next_look and (self._looking is None or self._looking.done()):
            self._next_look = now + LOOK_SECONDS
            self._looking = self._tasks.spawn(self._look())

    async def _look(self) -> None:
        before, self._seen = self._seen, await asyncio.to_thread(self._file.signature)
        if before == self._seen != self._file.as_read:
            await self._on_change()
