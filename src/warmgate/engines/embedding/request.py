"""A request in the shape of OpenAI's Embeddings."""

from typing import Any, Literal, NamedTuple

from warmgate.core.errors import ApiError
from warmgate.engines.fields import Fields, invalid, unsupported
from warmgate.engines.limits import MOST_INPUTS


class EmbeddingRequest(NamedTuple):
    model: str
    texts: list[str]
    as_base64: bool
    truncate: bool


def read_embedding_request(body: bytes, dimensions: int) -> EmbeddingRequest:
    fields = Fields(body)
    request = EmbeddingRequest(
        model=fields.take("model", str, "local"),
        texts=_texts(fields.require("input", str | list[Any])),
        as_base64=fields.take("encoding_format", Literal["float", "base64"], "float") == "base64",
        truncate=fields.take("truncate", bool, False),
    )
    if fields.take("dimensions", int, dimensions) != dimensions:
        raise invalid("dimensions", f"this model's vectors always have {dimensions}")
    fields.refuse_the_rest()
    return request


def too_long(index: int, size: str, limit: str) -> ApiError:
    message = (
        f"Input {index} has {size}, and this model's limit is {limit}. "
        'Shorten it, or send `"truncate": true` to embed its beginning.'
    )
    return ApiError(400, "context_length_exceeded", message, param="input")


def _texts(given: str | list[Any]) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    if not texts:
        raise invalid("input", "the list is empty")
    if type(texts[0]) in (int, list):
        raise unsupported("input", "arrays of tokens. Send text")
    if len(texts) > MOST_INPUTS:
        raise invalid("input", f"it has {len(texts)} items, and the limit is {MOST_INPUTS}")
    for index, text in enumerate(texts):
        if not isinstance(text, str) or not text:
            raise invalid("input", f"input {index} is {'empty' if text == '' else 'not a string'}")
    return texts
