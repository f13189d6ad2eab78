"""Reading a Chat Completions request for the local model.

Each field is honoured, known to leave the answer alone, or refused by name. None reaches the engine
unread.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from warmgate.engines.fields import Fields, invalid
from warmgate.engines.messages import Message, Turn, read_messages
from warmgate.engines.tools import Toolbox, read_toolbox

DEFAULT_MAX_TOKENS = 1024
# At OpenAI's default of 1, small models ramble.
DEFAULT_TEMPERATURE = 0.3

TokenCount = Annotated[int, Meta(ge=1, le=2**31)]
Penalty = Annotated[float, Meta(ge=-2, le=2)]
StopText = Annotated[str, Meta(max_length=1000)]
Bias = dict[Annotated[str, Meta(pattern=r"^[0-9]{1,9}$")], Annotated[float, Meta(ge=-100, le=100)]]


class NamedSchema(msgspec.Struct):
    schema: dict[str, Any] = {}


class ResponseFormat(msgspec.Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class StreamOptions(msgspec.Struct):
    include_usage: bool | None = None


@dataclass(frozen=True)
class ChatRequest:
    model: str
    messages: list[Turn]
    stream: bool
    include_usage: bool
    n: int
    max_tokens: int
    temperature: float
    top_p: float
    top_k: int | None
    seed: int | None
    stop: list[str]
    presence_penalty: float
    frequency_penalty: float
    logit_bias: dict[int, float]
    schema: dict[str, Any] | None
    toolbox: Toolbox | None

    @property
    def samples(self) -> bool:
        return self.temperature > 0 and self.top_p > 0 and self.top_k != 1


def read_chat_request(body: bytes) -> ChatRequest:
    fields = Fields(body)
    request = ChatRequest(
        model=fields.require("model", str),
        messages=read_messages(fields.require("messages", Annotated[list[Message], Meta(min_length=1)])),
        stream=fields.take("stream", bool, False),
        include_usage=bool(fields.take("stream_options", StreamOptions, StreamOptions()).include_usage),
        n=fields.take("n", Annotated[int, Meta(ge=1, le=16)], 1),
        max_tokens=_max_tokens(fields),
        temperature=fields.take("temperature", Annotated[float, Meta(ge=0, le=2)], DEFAULT_TEMPERATURE),
        top_p=fields.take("top_p", Annotated[float, Meta(ge=0, le=1)], 1.0),
        top_k=_top_k(fields),
        seed=fields.take("seed", int, None),
        stop=_stop(fields.take("stop", StopText | Annotated[list[StopText], Meta(max_length=16)], [])),
        presence_penalty=fields.take("presence_penalty", Penalty, 0.0),
        frequency_penalty=fields.take("frequency_penalty", Penalty, 0.0),
        logit_bias={int(token): bias for token, bias in fields.take("logit_bias", Bias, {}).items()},
        schema=_schema(fields.take("response_format", ResponseFormat, ResponseFormat("text"))),
        toolbox=read_toolbox(fields),
    )
    fields.refuse_the_rest()
    return request


def _max_tokens(fields: Fields) -> int:
    under_the_old_name = fields.take("max_tokens", TokenCount, DEFAULT_MAX_TOKENS)
    return int(fields.take("max_completion_tokens", TokenCount, under_the_old_name))


def _top_k(fields: Fields) -> int | None:
    """Clients write "no limit" as 0 or as -1."""
    top_k: int = fields.take("top_k", Annotated[int, Meta(ge=-1, le=2**31)], 0)
    return top_k if top_k > 0 else None


def _stop(stop: str | list[str]) -> list[str]:
    return [text for text in ([stop] if isinstance(stop, str) else stop) if text]


def _schema(response_format: ResponseFormat) -> dict[str, Any] | None:
    if response_format.type == "text":
        return None
    if response_format.type == "json_object":
        return {"type": "object"}
    if response_format.json_schema is None:
        raise invalid("response_format", "`json_schema` is missing")
    return response_format.json_schema.schema
