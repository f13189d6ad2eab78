"""Turns a strategy's cuts into chunks."""

from collections.abc import Iterable

from warmgate.documents.chunking.outline import Outline
from warmgate.documents.chunking.packing import overlapped_start, packed_cuts, window_cuts
from warmgate.documents.chunking.ruler import WIDTH_OF_TOKEN, Ruler
from warmgate.documents.chunking.seams import Strength, pieces_of, sentences_of
from warmgate.documents.chunking.similarity import Vectors, similarity_cuts
from warmgate.documents.chunking.strategy import Strategy
from warmgate.documents.chunking.structural import structural_cuts
from warmgate.documents.structure import Chunk, Document

# Raise it whenever the same document and strategy would give other chunks.
CHUNKER_VERSION = 2


def chunk(document: Document, strategy: Strategy) -> list[Chunk]:
    """In order. Only white space lies outside them."""
    ruler, outline, limit = Ruler(document.text), Outline(document), _step(strategy)
    match strategy.kind:
        case "structure":
            cuts = structural_cuts(document, outline, ruler, limit)
        case "sentence":
            cuts = packed_cuts(ruler, sentences_of(document), limit)
        case "recursive":
            cuts = packed_cuts(ruler, pieces_of(document), limit)
        case "window":
            cuts = window_cuts(ruler, limit)
        case "similarity":
            raise ValueError("The similarity strategy needs vectors: use chunk_by_similarity.")
    return _chunks_at(cuts, ruler, outline, strategy)


def chunk_by_similarity(document: Document, strategy: Strategy, vectors: Vectors) -> list[Chunk]:
    """`vectors` has one for each of `units_of(document)`: bytes of int8, or rows of numbers."""
    ruler = Ruler(document.text)
    cuts = similarity_cuts(document, ruler, _step(strategy), vectors)
    return _chunks_at(cuts, ruler, Outline(document), strategy)


def indexed_text(document: Document, chunk: Chunk) -> str:
    """What is searched, embedded and hashed."""
    parts = (" > ".join(chunk.headings), chunk.table_header, document.text[chunk.start : chunk.end])
    return "\n".join(filter(None, parts))


def _step(strategy: Strategy) -> int:
    return (strategy.most_tokens - strategy.shared_tokens) * WIDTH_OF_TOKEN


def _chunks_at(cuts: Iterable[int], ruler: Ruler, outline: Outline, strategy: Strategy) -> list[Chunk]:
    text, overlap = ruler.text, strategy.shared_tokens * WIDTH_OF_TOKEN
    unit = Strength.WORD if strategy.kind == "window" else Strength.SENTENCE
    section_starts = frozenset(outline.starts if strategy.kind == "structure" else (0,))
    chunks = []
    previous = start = 0
    for cut in cuts:
        if length := len(text[start:cut].rstrip()):
            first, end = start, start + length
            if overlap and start not in section_starts:
                first = overlapped_start(ruler, previous, start, overlap, unit)
            chunks.append(outline.placed(end - len(text[first:end].lstrip()), end))
        previous, start = start, cut
    return chunks
