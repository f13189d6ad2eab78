"""Cuts a document into passages. It needs the `documents` extra."""

from warmgate.documents.chunking.chunks import CHUNKER_VERSION, chunk, chunk_by_similarity, indexed_text
from warmgate.documents.chunking.grading import Quality, quality
from warmgate.documents.chunking.ruler import estimated_tokens
from warmgate.documents.chunking.similarity import units_of
from warmgate.documents.chunking.strategy import KINDS, Strategy

__all__ = [
    "CHUNKER_VERSION",
    "KINDS",
    "Quality",
    "Strategy",
    "chunk",
    "chunk_by_similarity",
    "estimated_tokens",
    "indexed_text",
    "quality",
    "units_of",
]
