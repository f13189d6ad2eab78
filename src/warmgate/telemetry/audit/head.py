"""The file that names the log's last record, without which a cut-off tail would leave no trace.

It has one size and is overwritten in place, which a full disk still allows.
"""

from pathlib import Path

import msgspec

from warmgate.telemetry.audit.chain import FORMAT_VERSION, Link, NewerFormatError

HEAD_NAME = "head.json"
HEAD_BYTES = 256


class _Versioned(msgspec.Struct):
    v: int


class Head(_Versioned):
    seq: int
    hash: str
    is_open: bool = False
    lost: int = 0  # records that were still unwritten when the gateway stopped

    @property
    def link(self) -> Link:
        return Link(self.seq, self.hash)


def written_head(link: Link, is_open: bool, lost: int) -> bytes:
    return msgspec.json.encode(Head(FORMAT_VERSION, *link, is_open, lost)).ljust(HEAD_BYTES - 1) + b"\n"


def read_head(data: bytes) -> Head | None:
    """None if it is damaged. Raises NewerFormatError."""
    try:
        if (version := msgspec.json.decode(data, type=_Versioned).v) > FORMAT_VERSION:
            raise NewerFormatError(version)
        head = msgspec.json.decode(data, type=Head)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return head if head.seq >= 0 and len(head.hash) == 64 and head.hash.isalnum() else None


def head_in(folder: Path) -> Head | None:
    """None if it is missing or damaged. Raises OSError or NewerFormatError."""
    try:
        with (folder / HEAD_NAME).open("rb") as file:
            return read_head(file.read(2 * HEAD_BYTES))
    except FileNotFoundError:
        return None
