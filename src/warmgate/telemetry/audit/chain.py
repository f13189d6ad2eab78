"""How a line is sealed, and how the log's files are named.

A line is a JSON object that ends in `,"hash":"…"}`. The hash is the SHA-256 of every byte before that comma.
"""

import re
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

FORMAT_VERSION = 1
FOLDER_NAME = "audit"

_OPENING = re.compile(rb'\{"v":(\d{1,9}),"seq":(\d{1,18}),"prev":"([0-9a-f]{64})",')
_VERSION = re.compile(rb'\{"v":(\d{1,9}),')
_ENDING = b',"hash":"%b"}'
_ENDING_BYTES = len(_ENDING % bytes(64))
_FILE_NAME = re.compile(r"audit-(\d{12,18})\.jsonl")


class NewerFormatError(Exception):
    def __init__(self, version: int) -> None:
        super().__init__(f"it has format {version}, and this Warmgate reads up to {FORMAT_VERSION}; upgrade")


class Link(NamedTuple):
    """A record's place in the chain."""

    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"


ORIGIN = Link(0, "0" * 64)


class Seal(NamedTuple):
    previous: Link
    own: Link
    is_intact: bool


def sealed(previous: Link, content: bytes) -> tuple[Link, bytes]:
    """`content` is a JSON object with at least one member."""
    seq = previous.seq + 1
    body = b'{"v":%d,"seq":%d,"prev":"%b",%b' % (FORMAT_VERSION, seq, previous.hash.encode(), content[1:-1])
    digest = sha256(body).hexdigest()
    return Link(seq, digest), b'%b,"hash":"%b"}\n' % (body, digest.encode())


def seal_of(line: bytes) -> Seal | None:
    """None if it is no record. Raises NewerFormatError."""
    line = line.rstrip(b"\r\n")
    if (version := _VERSION.match(line)) and int(version[1]) > FORMAT_VERSION:
        raise NewerFormatError(int(version[1]))
    if (opening := _OPENING.match(line)) is None:
        return None
    seq, stated = int(opening[2]), line[-66:-2].decode("latin-1")
    is_intact = line.endswith(_ENDING % sha256(line[:-_ENDING_BYTES]).hexdigest().encode())
    return Seal(Link(seq - 1, opening[3].decode()), Link(seq, stated), is_intact)


def is_half_written(line: bytes) -> bool:
    return not line.endswith(b"\n") and not ((seal := seal_of(line)) and seal.is_intact)


def file_name(first_seq: int) -> str:
    return f"audit-{first_seq:012d}.jsonl"


def files_in(folder: Path) -> list[tuple[int, Path]]:
    """Oldest first, each with the number of its first record. Raises OSError."""
    named = ((_FILE_NAME.fullmatch(path.name), path) for path in folder.iterdir())
    return sorted((int(found[1]), path) for found, path in named if found)
