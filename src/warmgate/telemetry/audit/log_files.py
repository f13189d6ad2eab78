"""Appends sealed records to a folder's files, and rotates them. Methods block, and may raise OSError."""

import errno
import fcntl
import logging
import mmap
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from warmgate.telemetry.audit.chain import ORIGIN, Link, file_name, files_in, seal_of, sealed
from warmgate.telemetry.audit.entries import event_entry
from warmgate.telemetry.audit.head import HEAD_BYTES, HEAD_NAME, read_head, written_head

logger = logging.getLogger("warmgate")


class LogFiles:
    records_per_write = 64  # each write lets the event loop have the interpreter back

    def __init__(self, folder: Path, wall: Callable[[], float], must_exist: bool = False) -> None:
        """Takes up the chain where it ended, and adds a `start` record. Also raises NewerFormatError."""
        self._folder, self._wall = folder, wall
        self._file: int | None = None
        self._size = 0
        self._has_debris = False
        self.last = ORIGIN
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as undo:
            self._head = os.open(folder / HEAD_NAME, os.O_RDWR | os.O_CREAT, 0o600)
            undo.callback(os.close, self._head)
            undo.callback(self._close_file)
            try:
                fcntl.flock(self._head, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise OSError(errno.EBUSY, "another gateway is writing there") from None
            self.append([event_entry("start", wall(), **self._resume(must_exist))])
            undo.pop_all()

    def append(self, entries: Sequence[bytes]) -> None:
        """All of them, or none."""
        last, lines = self.last, []
        for entry in entries:
            last, line = sealed(last, entry)
            lines.append(line)
        if self._file is None:
            self._open(self._folder / file_name(self.last.seq + 1))
        self._write(b"".join(lines))
        self.last = last

    def commit(self, is_open: bool = True, lost: int = 0) -> None:
        """The records reach the disk first, so that no crash leaves the head ahead of them."""
        if self._file is not None:
            os.fsync(self._file)
        os.pwrite(self._head, written_head(self.last, is_open, lost), 0)

    def rotate_if_over(self, size: int, keep_files: int) -> None:
        if self._size < size or self._has_debris:
            return
        self.commit()
        self._close_file()
        logger.info("The audit log begins a new file after record %s.", self.last)
        files = files_in(self._folder)
        if (surplus := len(files) + 1 - keep_files) > 0:
            kept_from = files[surplus][0] if surplus < len(files) else self.last.seq + 1
            self.append([event_entry("pruned", self._wall(), kept_from=kept_from)])
            self.commit()
            for _, path in files[:surplus]:
                path.unlink(missing_ok=True)

    def close(self) -> None:
        self._close_file()
        os.close(self._head)

    def _resume(self, must_exist: bool) -> dict[str, object]:
        head, files = read_head(os.pread(self._head, HEAD_BYTES, 0)), files_in(self._folder)
        found: dict[str, object] = {}
        self.last = next(filter(None, (_last_link_in(path) for _, path in reversed(files))), ORIGIN)
        if files:
            self._open(files[-1][1])
            if torn := self._end_last_line():
                found["torn_bytes"] = torn
        if head is None:
            if files:
                found["head_was_missing"] = True
            else:
                self.commit(is_open=False)
                if must_exist:
                    found["chain_was_missing"] = True
            return found
        # Where the two disagree the head wins, so that a restart hides no gap.
        if head.seq >= self.last.seq:
            self.last = head.link
        if head.is_open:
            found["after_crash"] = True
        if head.lost:
            found["lost"] = head.lost
        return found

    def _end_last_line(self) -> int:
        """Returns the bytes of a half-written record that it has removed."""
        assert self._file is not None
        if not self._size:
            return 0
        with mmap.mmap(self._file, 0, access=mmap.ACCESS_READ) as content:
            rest = content[content.rfind(b"\n") + 1 :]
        if (seal := seal_of(rest)) is not None and seal.is_intact:
            self._write(b"\n")
            return 0
        self._size -= len(rest)
        os.ftruncate(self._file, self._size)
        return len(rest)

    def _open(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self._size = os.fstat(self._file).st_size
        folder = os.open(self._folder, os.O_RDONLY)
        with suppress(OSError):  # some file systems cannot sync a folder
            os.fsync(folder)
        os.close(folder)

    def _write(self, data: bytes) -> None:
        assert self._file is not None
        self._clear_debris()
        self._size, rest = os.fstat(self._file).st_size, memoryview(data)
        try:
            while rest:
                rest = rest[os.write(self._file, rest) :]
        except OSError:
            self._has_debris = True
            self._clear_debris()
            raise
        self._size += len(data)

    def _clear_debris(self) -> None:
        if self._has_debris and self._file is not None:
            os.ftruncate(self._file, self._size)
            self._has_debris = False

    def _close_file(self) -> None:
        file, self._file, self._size = self._file, None, 0
        if file is not None:
            os.close(file)


def _last_link_in(path: Path) -> Link | None:
    if not (end := path.stat().st_size):
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        while end > 0:
            start = content.rfind(b"\n", 0, end - 1) + 1
            if (seal := seal_of(content[start:end])) is not None and seal.is_intact:
                return seal.own
            end = start
    return None
