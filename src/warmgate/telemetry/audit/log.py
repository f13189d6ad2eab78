"""What the writer asks of the place where a chain is kept. Methods block, and may raise OSError."""

from collections.abc import Callable, Sequence
from typing import Protocol

from warmgate.telemetry.audit.chain import Link


class Log(Protocol):
    last: Link
    records_per_write: int

    def append(self, entries: Sequence[bytes]) -> None:
        """All of them, or none. After an error they are offered again, perhaps with more, and count once."""

    def commit(self, is_open: bool = True, lost: int = 0) -> None:
        """Makes what was appended last, and names it in the chain's head."""

    def rotate_if_over(self, size: int, keep_files: int) -> None:
        """Keeps about `size` times `keep_files` bytes."""

    def close(self) -> None: ...


class Place(Protocol):
    """As text, it says where it is."""

    def open(self, wall: Callable[[], float]) -> Log:
        """Also raises NewerFormatError."""
