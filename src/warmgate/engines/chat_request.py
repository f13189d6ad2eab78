"""Reading a Chat Completions request for the local model.

Each field is honoured, known to leave the answer alone, or refused by name. None reaches the engine
unread.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from warmgate.core.errors import ApiError

DEFAULT_MAX_TOKENS = 1024
# At OpenAI's default of 1, small models ramble.
DEFAULT_TEMPERATURE = 0.3

TokenCount = Annotated[int, Meta(ge=1, le=2**31)]
Penalty = Annotated[float, Meta(ge=-2, le=2)]
StopText = Annotated[str, Meta(max_length=1000)]
Bias = dict[Annotated[str, Meta(pattern=r"^[0-9]{1,9}$")], Annotated[float, Meta(ge=-100, le=100)]]

NO_EFFECT_ON_THE_ANSWER = frozenset(
    {
        *("metadata", "parallel_tool_calls", "prediction", "prompt_cache_key", "prompt_cache_retention"),
        *("safety_identifier", "service_tier", "store", "user"),
    }
)
# Features that the model lacks, with the values that ask nothing of them.
SWITCHED_OFF: dict[str, tuple[object, ...]] = {
    "function_call": ("none", "auto"),
    "functions": ([],),
    "logprobs": (False,),
    "modalities": (["text"],),
    "reasoning_effort": ("none",),
    "tool_choice": ("none", "auto"),
    "tools": ([],),
    "top_logprobs": (0,),
    "verbosity": ("medium",),
}
ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}


class Part(msgspec.Struct):
    type: str
    text: str | None = None


class Message(msgspec.Struct):
    role: str
    content: str | list[Part] | None = None
    name: str | None = None
    tool_calls: Any = None
    function_call: Any = None
    audio: Any = None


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
    messages: list[dict[str, str]]
    stream: bool
    include_usage: bool
    n: int
    max_tokens: int
    temperature: float
    top_p: float
    seed: int | None
    stop: list[str]
    presence_penalty: float
    frequency_penalty: float
    logit_bias: dict[int, float]
    schema: dict[str, Any] | None

    @property
    def samples(self) -> bool:
        return self.temperature > 0 and self.top_p > 0


class Fields:
    """A request's fields. Reading one takes it away, so what remains was not understood."""

    def __init__(self, body: bytes) -> None:
        try:
            fields = msgspec.json.decode(body, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ApiError(400, "invalid_json", f"The body is not a JSON object: {error}") from error
        self._unread = {name: value for name, value in fields.items() if value is not None}

    def take(self, name: str, kind: Any, default: Any) -> Any:
        if name not in self._unread:
            return default
        try:
            return msgspec.convert(self._unread.pop(name), kind)
        except msgspec.ValidationError as error:
            raise _invalid(name, str(error)) from error

    def require(self, name: str, kind: Any) -> Any:
        if name not in self._unread:
            raise ApiError(400, "missing_required_parameter", f"`{name}` is required.", param=name)
        return self.take(name, kind, None)

    def refuse_the_rest(self) -> None:
        if self._unread.get("tool_choice") == "none":
            self._unread.pop("tools", None)
        for name, value in self._unread.items():
            if name not in NO_EFFECT_ON_THE_ANSWER and value not in SWITCHED_OFF.get(name, ()):
                raise unsupported(name, "this parameter")


def read_chat_request(body: bytes) -> ChatRequest:
    fields = Fields(body)
    request = ChatRequest(
        model=fields.require("model", str),
        messages=_messages(fields.require("messages", Annotated[list[Message], Meta(min_length=1)])),
        stream=fields.take("stream", bool, False),
        include_usage=bool(fields.take("stream_options", StreamOptions, StreamOptions()).include_usage),
        n=fields.take("n", Annotated[int, Meta(ge=1, le=16)], 1),
        max_tokens=_max_tokens(fields),
        temperature=fields.take("temperature", Annotated[float, Meta(ge=0, le=2)], DEFAULT_TEMPERATURE),
        top_p=fields.take("top_p", Annotated[float, Meta(ge=0, le=1)], 1.0),
        seed=fields.take("seed", int, None),
        stop=_stop(fields.take("stop", StopText | Annotated[list[StopText], Meta(max_length=16)], [])),
        presence_penalty=fields.take("presence_penalty", Penalty, 0.0),
        frequency_penalty=fields.take("frequency_penalty", Penalty, 0.0),
        logit_bias={int(token): bias for token, bias in fields.take("logit_bias", Bias, {}).items()},
        schema=_schema(fields.take("response_format", ResponseFormat, ResponseFormat("text"))),
    )
    fields.refuse_the_rest()
    return request


def unsupported(field: str, what: str) -> ApiError:
    message = f"`{field}`: the local model does not support {what}."
    return ApiError(400, "unsupported_parameter", message, param=field)


def _invalid(field: str, reason: str) -> ApiError:
    return ApiError(400, "invalid_value", f"Invalid `{field}`: {reason}.", param=field)


def _messages(messages: list[Message]) -> list[dict[str, str]]:
    return [_message(message, f"messages[{index}]") for index, message in enumerate(messages)]


def _message(message: Message, path: str) -> dict[str, str]:
    if message.role not in ROLES:
        raise unsupported(f"{path}.role", f"the role {message.role!r}")
    for name in ("tool_calls", "function_call", "audio"):
        if getattr(message, name):
            raise unsupported(f"{path}.{name}", "this parameter")
    # Always a string: the engine would fetch any URL in a list of parts.
    text = _text(message.content, f"{path}.content")
    return {"role": ROLES[message.role], "content": f"{message.name}: {text}" if message.name else text}


def _text(content: str | list[Part] | None, path: str) -> str:
    if content is None:
        raise _invalid(path, "expected a string or a list of text parts")
    if isinstance(content, str):
        return content
    return "\n".join(_part_text(part, f"{path}[{index}]") for index, part in enumerate(content))


def _part_text(part: Part, path: str) -> str:
    if part.type != "text":
        raise unsupported(path, f"content of type {part.type!r}")
    if part.text is None:
        raise _invalid(f"{path}.text", "expected a string")
    return part.text


def _max_tokens(fields: Fields) -> int:
    under_the_old_name = fields.take("max_tokens", TokenCount, DEFAULT_MAX_TOKENS)
    return int(fields.take("max_completion_tokens", TokenCount, under_the_old_name))


def _stop(stop: str | list[str]) -> list[str]:
    return [text for text in ([stop] if isinstance(stop, str) else stop) if text]


def _schema(response_format: ResponseFormat) -> dict[str, Any] | None:
    if response_format.type == "text":
        return None
    if response_format.type == "json_object":
        return {"type": "object"}
    if response_format.json_schema is None:
        raise _invalid("response_format", "`json_schema` is missing")
    return response_format.json_schema.schema
