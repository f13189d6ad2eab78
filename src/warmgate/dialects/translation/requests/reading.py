"""What the three readers share.

A reader takes the fields that it knows. Whatever is left over is recorded in the request, so that a writer
must pass it, list it or refuse it.
"""

import re
from types import MappingProxyType
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw
from msgspec.json import Decoder

from warmgate.core.config.schema import Api
from warmgate.core.envelope import MAX_FIELDS, Envelope
from warmgate.core.errors import ApiError
from warmgate.dialects.translation.blocks import Block
from warmgate.dialects.translation.requests.model import FIELD_NAMES, Request, Role, Tool, Turn
from warmgate.dialects.translation.sealing import Opaque, unseal

T = TypeVar("T")

MAX_BLOCKS = 20_000  # messages, blocks and tools together
MAX_STOPS = 256
# Counted by their commas, those in text included. No thread helps with more, since a decoder holds the GIL.
MAX_VALUES = 1_000_000

ABSENT = Raw()
Tokens = Annotated[int, Meta(ge=1, le=2**31)]
Stops = Annotated[list[str], Meta(max_length=MAX_STOPS)]

_SAMPLING: MappingProxyType[str, Any] = MappingProxyType(
    {
        "temperature": Annotated[float, Meta(ge=0)],
        "top_p": Annotated[float, Meta(ge=0, le=1)],
        "top_k": int,
        "seed": int,
        "frequency_penalty": float,
        "presence_penalty": float,
    }
)
_EMPTY = re.compile(rb'null|""|\[\s*\]|\{\s*\}')
# An unknown field that is `false` may well switch something off, so only these have defaults.
_DEFAULTS = MappingProxyType(
    {
        name: re.compile(value)
        for value, names in (
            (rb"1", ("n", "best_of")),
            (rb"0", ("top_logprobs",)),
            (rb"false", ("logprobs", "background", "store", "echo")),
            (rb'\[\s*"text"\s*\]', ("modalities",)),
            (rb'"disabled"', ("truncation",)),
            (rb'"auto"|"default"', ("service_tier", "reasoning.context")),
            (rb'"standard"', ("speed", "reasoning.mode")),
        )
        for name in names
    }
)
_SWITCHED_ON_WHEN_EMPTY = frozenset({"web_search_options"})


class Reading:
    def __init__(self, api: Api, envelope: Envelope) -> None:
        check_values(envelope)
        self.request = Request(api=api)
        self.envelope = envelope
        self._left = dict(envelope.fields)
        self._blocks = 0
        self._left.pop("model", None)

    def take(self, name: str, kind: Any) -> Any:
        """A field's value, or None if it is absent or null."""
        raw = self._left.pop(name, None)
        if raw is None:
            return None
        if name in self.envelope.fields:
            return self.envelope.require(name, kind | None)
        return decode(Decoder(kind | None), raw, name)

    def require(self, name: str, kind: Any) -> Any:
        if (value := self.take(name, kind)) is None:
            raise missing(name)
        return value

    def require_some(self, name: str, kind: Any) -> Any:
        if not (value := self.require(name, kind)):
            raise invalid(name, "it is empty")
        return value

    def open(self, name: str) -> None:
        """Makes fields of an object's members, with dotted names."""
        members = self.take(name, dict[str, Raw]) or {}
        if len(members) > MAX_FIELDS:
            raise invalid(name, f"it has more than {MAX_FIELDS} fields")
        self._left.update({f"{name}.{member}": raw for member, raw in members.items()})

    def take_common(self) -> None:
        self.request.stream = bool(self.take("stream", bool))
        for name, kind in _SAMPLING.items():
            if name in self._left and (value := self.take(name, kind)) is not None:
                self.request.sampling[name] = value

    def count(self, blocks: int) -> None:
        self._blocks += blocks
        if self._blocks > MAX_BLOCKS:
            raise too_many_blocks(FIELD_NAMES[self.request.api].turns)

    def add(self, role: Role, blocks: list[Any] | list[Block]) -> None:
        self.request.turns.append(Turn(role, blocks))

    def add_tool(self, tool: Tool, where: str) -> None:
        if not tool.name:
            raise missing(f"{where}.name")
        self.request.tools.append(tool)

    def hint(self, name: str) -> None:
        self.request.hints[name] = None

    def need(self, name: str, where: str) -> None:
        self.request.needs.setdefault(name[:64], where)

    def breakpoint(self, raw: Raw) -> Raw | None:
        mark = json_object(raw, "cache_control")
        if mark is not None:
            self.request.has_breakpoints = True
        return mark

    def opaque(self, token: str | None, slot: str) -> Opaque | None:
        """`slot` is the field in which an upstream of the caller's own API would have put the token."""
        if not token:
            return None
        return unseal(token) or Opaque("", self.request.api, {slot: token})

    def finish(self) -> Request:
        self.request.extras = {name: raw for name, raw in self._left.items() if not _is_idle(name, raw)}
        return self.request


def has_too_many_values(envelope: Envelope) -> bool:
    is_large = sum(map(len, envelope.fields.values())) > 2 * MAX_VALUES
    return is_large and envelope.body().count(b",") > MAX_VALUES


def check_values(envelope: Envelope) -> None:
    if has_too_many_values(envelope):
        message = f"A translated request holds at most {MAX_VALUES:,} values or commas."
        raise ApiError(400, "too_many_values", message)


def too_many_blocks(where: str) -> ApiError:
    message = f"A translated request holds at most {MAX_BLOCKS:,} messages, blocks and tools."
    return ApiError(400, "too_many_blocks", message, param=where)


def _is_idle(name: str, raw: Raw) -> bool:
    value = memoryview(raw)
    if name in _SWITCHED_ON_WHEN_EMPTY:
        return given(raw) is None
    return bool(_EMPTY.fullmatch(value) or (name in _DEFAULTS and _DEFAULTS[name].fullmatch(value)))


def given(raw: Raw) -> Raw | None:
    return None if len(raw) == 0 or (len(raw) == 4 and bytes(raw) == b"null") else raw


def json_object(raw: Raw, where: str) -> Raw | None:
    if given(raw) is None:
        return None
    if memoryview(raw)[0] != ord("{"):
        raise invalid(where, "expected an object")
    return raw


def decode(decoder: Decoder[T], raw: Raw, where: str) -> T:
    try:
        return decoder.decode(raw if len(raw) else b"null")
    except msgspec.DecodeError as error:
        raise invalid(where, str(error)[:200]) from None


def present(value: T | None, where: str, name: str) -> T:
    if value is None:
        raise missing(f"{where}.{name}")
    return value


def missing(where: str) -> ApiError:
    return ApiError(400, "missing_required_parameter", f"`{where}` is missing.", param=where)


def invalid(where: str, problem: str) -> ApiError:
    return ApiError(400, "invalid_type", f"`{where}` is not valid: {problem}.", param=where)
