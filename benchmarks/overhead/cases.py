"""The workloads."""

from dataclasses import dataclass
from enum import Enum


class Api(Enum):
    CHAT = "/v1/chat/completions"
    MESSAGES = "/v1/messages"


class Caching(Enum):
    """What a contender with a cache should do. One without a cache forwards in every case."""

    HIT = "hit"  # one body, again and again
    BYPASS = "bypass"  # a body that asks for variety
    STORE = "store"  # a new body every time


@dataclass(frozen=True)
class Case:
    name: str
    caching: Caching
    body_bytes: int = 1024
    stream: bool = False
    api: Api = Api.CHAT
    conversations: bool = False  # many growing conversations, of this mean size, in place of one body
    translated: bool = False  # the upstream speaks only Chat Completions
    schema: bool = False  # the request has one, and the answer fits it
    checked: bool = True


CASES = (
    Case("hit-1k", Caching.HIT),
    Case("forward-1k", Caching.BYPASS),
    Case("forward-200k", Caching.BYPASS, body_bytes=200 * 1024),
    Case("miss-1k", Caching.STORE),
    Case("miss-200k", Caching.STORE, body_bytes=200 * 1024),
    Case("stream", Caching.BYPASS, stream=True),
    Case("stream-miss", Caching.STORE, stream=True),
    # Of the model routes, LiteLLM has a Rust path for Messages alone.
    Case("messages-1k", Caching.BYPASS, api=Api.MESSAGES),
    Case("stream-translated", Caching.BYPASS, stream=True, api=Api.MESSAGES, translated=True),
    Case("json-1k", Caching.BYPASS, schema=True),
    Case("json-1k-unchecked", Caching.BYPASS, schema=True, checked=False),
    Case("json-stream", Caching.BYPASS, stream=True, schema=True),
    Case("json-stream-unchecked", Caching.BYPASS, stream=True, schema=True, checked=False),
    Case("route-1k", Caching.BYPASS, conversations=True),
    Case("route-200k", Caching.BYPASS, body_bytes=200 * 1024, conversations=True),
)
