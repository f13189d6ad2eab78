"""Objects that a provider keeps, and whom they belong to."""

from typing import Literal, NamedTuple

MAX_ID_LENGTH = 1024

Kind = Literal[
    "response", "conversation", "item", "message", "container", "reasoning", "file", "vector store"
]


class ProviderId(NamedTuple):
    kind: Kind
    id: str
    is_read: bool = True  # False where a request carries the object itself, and only repeats its id


class Ownership(NamedTuple):
    tenant: str
    upstream: str
    cache_key: bytes | None = None  # of the cached reply that carries the id
