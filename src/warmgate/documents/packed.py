"""A parse and an index as bytes, from which the gateway reads only the pieces that it needs.

Each is its bulk, its details in MessagePack, their length, and a checksum. So loading one copies no bulk and
makes no object for a block or a chunk, and neither it nor the collector keeps the event loop waiting.
"""

import zlib
from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeVar, cast

from msgspec import Raw, Struct, msgpack

from warmgate.documents.chunking import outline
from warmgate.documents.search import Section
from warmgate.documents.structure import Block, Chunk, Document, SectionStart

T = TypeVar("T")

KEY_BYTES = 16
_MOST_SECTIONS = 200
_LENGTH_BYTES = 8
_CHECKSUM_BYTES = 4


class _ParseDetails(Struct):
    blocks: Raw
    page_starts: list[int]
    title: str | None
    warnings: tuple[str, ...]
    sections: list[SectionStart]


class Parsed:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.utf8, details = _split(data, _ParseDetails)
        self.page_starts, self.title, self.warnings = details.page_starts, details.title, details.warnings
        self._blocks, self.sections = details.blocks, details.sections

    @staticmethod
    def pack(document: Document) -> bytes:
        blocks, warnings = Raw(msgpack.encode(document.blocks)), tuple(document.warnings)
        details = _ParseDetails(blocks, document.page_starts, document.title, warnings, _sections(document))
        return _joined(document.text.encode(errors="replace"), details)

    def document(self) -> Document:
        """Slow, so only for a worker."""
        blocks = msgpack.decode(self._blocks, type=list[Block])
        return Document(str(self.utf8, "utf-8"), blocks, self.page_starts, self.title, list(self.warnings))

    def text_at(self, place: "Place") -> str:
        return str(self.utf8[place.byte_start : place.byte_end], "utf-8")


class Place(Struct, array_like=True, gc=False):
    chunk: Chunk
    byte_start: int
    byte_end: int
    page: int | None
    last_page: int | None


class Outline(Struct, gc=False):
    """The light record of a file, and where its chunks are."""

    title: str | None
    keywords: list[str]
    keys: bytes  # a hash of each chunk's indexed text
    _sections: bytes
    _places: bytes
    _offsets: bytes

    @classmethod
    def of(
        cls,
        title: str | None,
        keywords: list[str],
        keys: bytes,
        sections: list[Section],
        places: Sequence[Place],
    ) -> "Outline":
        each = [msgpack.encode(place) for place in places]
        offsets = array("Q", accumulate(map(len, each), initial=0)).tobytes()
        return cls(title, keywords, keys, msgpack.encode(sections), b"".join(each), offsets)

    @property
    def chunks(self) -> int:
        return len(self.keys) // KEY_BYTES

    @property
    def nbytes(self) -> int:
        return 2048 + len(self.keys) + len(self._sections) + len(self._places) + len(self._offsets)

    def without_places(self) -> "Outline":
        return Outline(self.title, self.keywords, self.keys, self._sections, b"", b"")

    def key(self, chunk: int) -> bytes:
        return self.keys[chunk * KEY_BYTES : (chunk + 1) * KEY_BYTES]

    def place(self, chunk: int) -> Place:
        offsets = memoryview(self._offsets).cast("Q")
        return msgpack.decode(self._places[offsets[chunk] : offsets[chunk + 1]], type=Place)

    def sections(self) -> list[Section]:
        return [msgpack.decode(each, type=Section) for each in msgpack.decode(self._sections, type=list[Raw])]


class Index:
    def __init__(self, data: bytes) -> None:
        self.data = data
        segment, self.outline = _split(data, Outline)
        self.segment = cast(bytes, segment)  # a corpus reads any buffer

    @staticmethod
    def pack(segment: bytes, outline: Outline) -> bytes:
        return _joined(segment, outline)


def is_intact(data: bytes) -> bool:
    return data[-_CHECKSUM_BYTES:] == _checksum(memoryview(data)[:-_CHECKSUM_BYTES])


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")


def _sections(document: Document) -> list[SectionStart]:
    """What a text without pages is cited by when it is quoted whole."""
    if document.page_starts:
        return []
    found = outline.Outline(document)
    return list(zip(found.starts, found.paths, strict=True)) if len(found.starts) <= _MOST_SECTIONS else []


def _joined(bulk: bytes, details: object) -> bytes:
    tail = msgpack.encode(details)
    body = b"".join((bulk, tail, len(tail).to_bytes(_LENGTH_BYTES, "little")))
    return body + _checksum(body)


def _split(data: bytes, kind: type[T]) -> tuple[memoryview, T]:
    body, end = memoryview(data), len(data) - _CHECKSUM_BYTES - _LENGTH_BYTES
    cut = end - int.from_bytes(body[end:-_CHECKSUM_BYTES], "little")
    return body[:cut], msgpack.decode(body[cut:end], type=kind)
