"""The database's files, handled without SQLite: their version, their mode and their removal."""

import os
import struct
from contextlib import suppress
from pathlib import Path

FILE_NAME = "cache.db"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"WgDc")

# SQLite's header keeps the user version at offset 60 and the application's id at 68.
HEADER = struct.Struct(">60xi4xi")


class DamagedError(Exception):
    """The file holds something that this program never wrote."""


class NewerFormatError(Exception):
    """The file belongs to a later release, and is neither read nor changed."""


class Files:
    def __init__(self, folder: Path) -> None:
        self.database = folder / FILE_NAME
        self._log = folder / f"{FILE_NAME}-wal"
        self._all = (self.database, self._log, folder / f"{FILE_NAME}-shm")

    def prepare(self) -> bool:
        """Leave a private file for SQLite, whose log inherits the mode. True if it is new."""
        self.database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        header = self._header()
        if header:
            check_format(header)
        else:
            self.remove()
            self.database.touch(mode=0o600)
        for path in self._all:
            with suppress(FileNotFoundError):
                path.chmod(0o600)
        return not header

    def remove(self) -> None:
        """Durably. The database goes first, since a log without it is never replayed."""
        present = [path for path in self._all if path.exists()]
        for path in present:
            path.unlink()
        if os.name == "posix" and self.database.parent.is_dir():
            sync(self.database.parent, os.O_RDONLY)

    def sync_log(self) -> None:
        sync(self._log, os.O_RDWR)

    def size(self) -> int:
        return sum(path.stat().st_size for path in self._all if path.exists())

    def _header(self) -> bytes:
        try:
            with self.database.open("rb") as file:
                return file.read(HEADER.size)
        except FileNotFoundError:
            return b""


def check_format(header: bytes) -> None:
    if len(header) < HEADER.size:
        raise DamagedError("the file is cut short")
    version, application = HEADER.unpack(header)
    if application == APPLICATION_ID and version > FORMAT_VERSION:
        raise NewerFormatError(
            f"the file has format {version} and this release reads format {FORMAT_VERSION}; "
            "upgrade Warmgate, or remove the file and restart"
        )
    if (application, version) != (APPLICATION_ID, FORMAT_VERSION):
        raise DamagedError("the header is not that of a Warmgate cache")


def sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
