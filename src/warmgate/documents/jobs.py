"""What the worker processes do. Each job takes and gives bytes, and may raise DocumentError."""

from collections.abc import Iterator, Sequence
from typing import cast

from blake3 import blake3

from warmgate.documents.chunking import Strategy, chunk, chunk_by_similarity, indexed_text, units_of
from warmgate.documents.chunking.strategy import Kind
from warmgate.documents.packed import KEY_BYTES, Index, Outline, Parsed, Place
from warmgate.documents.parsing import parse
from warmgate.documents.parsing.plain import read_plain
from warmgate.documents.search import build_segment, keywords_of, sections_of
from warmgate.documents.structure import Chunk, Document, DocumentError
from warmgate.stores.documents.records import Chunking


def parse_file(data: bytes, filename: str) -> bytes:
    return Parsed.pack(parse(data, filename))


def parse_text(data: bytes) -> bytes:
    return Parsed.pack(read_plain(data.decode(), has_headings=True))


def list_units(parsed: bytes) -> list[str]:
    return units_of(Parsed(parsed).document())


def index_file(parsed: bytes, chunking: Chunking, unit_vectors: list[bytes] | None) -> bytes:
    document, strategy = Parsed(parsed).document(), strategy_of(chunking)
    if not document.text.strip():
        raise DocumentError("invalid_file", " ".join(["The file has no text.", *document.warnings]))
    if unit_vectors is None:
        chunks = chunk(document, strategy)
    else:
        chunks = chunk_by_similarity(document, strategy, unit_vectors)
    segment = build_segment(document, chunks)
    keys = b"".join(key_of(indexed_text(document, each)) for each in chunks)
    places, sections = list(_places(document, chunks)), sections_of(document, chunks)
    return Index.pack(segment, Outline.of(document.title, keywords_of(segment), keys, sections, places))


def strategy_of(chunking: Chunking) -> Strategy:
    if chunking.name == "static":
        return Strategy.static(chunking.size or 0, chunking.overlap or 0)
    kind = cast(Kind, "structure" if chunking.name == "auto" else chunking.name)
    return Strategy(kind, chunking.size, chunking.overlap)


def key_of(text: str) -> bytes:
    return blake3(text.encode()).digest(KEY_BYTES)


def _places(document: Document, chunks: Sequence[Chunk]) -> Iterator[Place]:
    in_bytes, before = {0: 0}, 0
    for offset in sorted({edge for each in chunks for edge in (each.start, each.end)}):
        in_bytes[offset] = in_bytes[before] + len(document.text[before:offset].encode())
        before = offset
    for each in chunks:
        pages = document.page_at(each.start), document.page_at(each.end - 1)
        yield Place(each, in_bytes[each.start], in_bytes[each.end], *pages)
