"""The names of contents and of their parts. Whatever changes a part changes its name."""

import asyncio
from pathlib import PurePosixPath

from blake3 import blake3

from warmgate.core.units import KB
from warmgate.documents.chunking import CHUNKER_VERSION
from warmgate.documents.parsing import PARSER_VERSION, has_ocr
from warmgate.documents.search import SEGMENT_VERSION
from warmgate.stores.documents.records import Chunking

# Raise it with any change to what documents/packed holds.
LAYOUT_VERSION = 2
_HASHED_IN_PLACE = 512 * KB


async def content_name(tenant: str, data: bytes | memoryview) -> str:
    hasher = blake3(f"{len(tenant)}:{tenant}".encode())
    if len(data) <= _HASHED_IN_PLACE:
        hasher.update(data)
    else:
        await asyncio.to_thread(hasher.update, data)
    return hasher.hexdigest(20)


class PartNames:
    def __init__(self) -> None:
        self._reader = f"{LAYOUT_VERSION} {PARSER_VERSION} {has_ocr()}"

    def parsed(self, filename: str) -> str:
        return f"parsed-{_hashed(self._reader, PurePosixPath(filename).suffix.lower())}"

    def index(self, filename: str, chunking: Chunking) -> str:
        settings = chunking.name, chunking.size, chunking.overlap
        return f"index-{_hashed(self.parsed(filename), CHUNKER_VERSION, SEGMENT_VERSION, *settings)}"


def _hashed(*parts: object) -> str:
    return blake3(ascii(parts).encode()).hexdigest(8)
