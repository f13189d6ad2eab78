"""The fields that several routes take."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from warmgate.documents.library.refusals import invalid
from warmgate.stores.documents.records import Chunking

MAX_BATCH_FILES = 2000

_Key = Annotated[str, Meta(max_length=64)]
_Text = Annotated[str, Meta(max_length=512)]
_Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Metadata = Annotated[dict[_Key, _Text], Meta(max_length=16)]
GivenAttributes = Annotated[dict[_Key, _Text | _Whole | float | bool], Meta(max_length=16)]
FileIds = Annotated[list[str], Meta(max_length=MAX_BATCH_FILES)]


class Fields(Struct, forbid_unknown_fields=True):
    pass


class _Sizes(Fields):
    max_chunk_size_tokens: Annotated[int, Meta(ge=100, le=4096)] | None = None
    chunk_overlap_tokens: Annotated[int, Meta(ge=0)] | None = None


class ChunkingStrategy(_Sizes):
    """OpenAI's `static` has its sizes in an object of that name. Ours have them beside `type`."""

    type: Literal["auto", "static", "structure", "sentence", "recursive", "window", "similarity"] = "auto"
    static: _Sizes | None = None


def chunking_of(given: ChunkingStrategy | None) -> Chunking:
    if given is None:
        return Chunking()
    sizes = given.static or given
    size, overlap = sizes.max_chunk_size_tokens, sizes.chunk_overlap_tokens
    if given.type == "static":
        size = size or 800
        overlap = size // 2 if overlap is None else overlap
    if overlap and 2 * overlap > (size or 0):
        message = "`chunk_overlap_tokens` needs `max_chunk_size_tokens`, and must not exceed half of it."
        raise invalid("chunking_strategy", message)
    return Chunking(given.type, size, overlap)
