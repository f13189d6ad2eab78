"""Anthropic's Messages, from a message to events and back."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from types import MappingProxyType
from typing import Literal

import msgspec
from msgspec import Raw, Struct

from warmgate.dialects.reshaping.fields import (
    NO_FIELDS,
    NO_ITEMS,
    NO_TEXT,
    NULL,
    Fields,
    columns,
    constant,
    extended,
    fold,
    has,
    is_empty,
    items_in,
    joined,
    latest,
    named_event,
    nested,
    objects_in,
    read_object,
    read_text,
    require,
    reset,
    text_in,
    to_raw,
    unknown,
    without,
)

_TOOL_USES = ("tool_use", "server_tool_use", "mcp_tool_use")
# For each type of block that grows, its deltas and the fields that they bring.
_DELTAS: Mapping[str, Mapping[str, tuple[str, ...]]] = MappingProxyType(
    {
        "text": {"citations_delta": ("citation",), "text_delta": ("text",)},
        "thinking": {"thinking_delta": ("thinking",), "signature_delta": ("signature",)},
        "compaction": {"compaction_delta": ("content", "encrypted_content")},
        **{kind: {"input_json_delta": ("partial_json",)} for kind in _TOOL_USES},
    }
)
_BLOCK_RULES = MappingProxyType(
    {"text": joined, "thinking": joined, "partial_json": joined, "citations": extended}
)
_ENDING = ("stop_reason", "stop_sequence", "stop_details")
_MESSAGE_RULES = MappingProxyType(
    {
        "usage": nested({}, latest),
        **dict.fromkeys((*_ENDING, "container", "context_management", "input_transformations"), latest),
    }
)


class _BlockEvent(Struct, gc=False, forbid_unknown_fields=True):
    type: Literal["content_block_start", "content_block_delta", "content_block_stop"]
    index: int
    content_block: Fields | None = None
    delta: Fields | None = None
    incomplete: Literal[False] | None = None


class _Typed(Struct, gc=False):
    type: str


_read_block_event = msgspec.json.Decoder(_BlockEvent).decode
_read_typed = msgspec.json.Decoder(_Typed).decode


def _deltas_of(block: Fields) -> Mapping[str, tuple[str, ...]]:
    kind = text_in(block, "type")
    comes_whole = kind in ("redacted_thinking", "container_upload") or kind.endswith("_tool_result")
    require(comes_whole or kind in _DELTAS)
    return _DELTAS.get(kind, {})


def stream(message: Fields) -> Iterator[bytes]:
    usage = read_object(message.get("usage", NULL))
    require(has(usage, "output_tokens") and not has(message, "incomplete_content"))
    opening = reset(message, content=NO_ITEMS, **dict.fromkeys(_ENDING))
    yield named_event("message_start", {"message": opening | {"usage": reset(usage, output_tokens=0)}})
    for index, block in enumerate(objects_in(message, "content")):
        start, deltas = _split(block)
        yield named_event("content_block_start", {"index": index, "content_block": start})
        for delta in deltas:
            yield named_event("content_block_delta", {"index": index, "delta": delta})
        yield named_event("content_block_stop", {"index": index})
    closing = {"delta": _only(message, *_ENDING, "container"), "usage": usage}
    yield named_event("message_delta", closing | _only(message, "context_management"))
    yield named_event("message_stop", {})


def _only(fields: Fields, *names: str) -> Fields:
    return {name: fields[name] for name in names if name in fields}


def _split(block: Fields) -> tuple[Mapping[str, object], list[Mapping[str, object]]]:
    """A block as it starts, and the deltas that complete it."""
    kinds = _deltas_of(block)
    if "input_json_delta" in kinds:
        text = bytes(block["input"]).decode() if read_object(block.get("input", NULL)) else ""
        return reset(block, input=NO_FIELDS), [{"type": "input_json_delta", "partial_json": text}]
    if "compaction_delta" in kinds:
        names = kinds["compaction_delta"]
        return reset(block, **dict.fromkeys(names)), [{"type": "compaction_delta", **_only(block, *names)}]
    blanks: Fields = {}
    deltas: list[Mapping[str, object]] = []
    for kind, (name,) in kinds.items():
        if name == "citation":
            blanks["citations"] = NO_ITEMS
            deltas += [{"type": kind, name: each} for each in items_in(block, "citations")]
        elif has(block, name):
            blanks[name] = NO_TEXT
            deltas.append({"type": kind, name: text_in(block, name)})
    return reset(block, **blanks), deltas


def assemble(events: list[bytes]) -> Fields:
    outline: list[Fields] = []
    of_blocks = []
    for data in events:
        kind = _read_typed(data).type
        if kind.startswith("content_block_"):
            require(len(outline) == 1)
            of_blocks.append(_read_block_event(data))
        elif kind != "ping":
            outline.append(read_object(data))
    kinds = [text_in(event, "type") for event in outline]
    require(kinds == ["message_start", *["message_delta"] * (len(kinds) - 2), "message_stop"])

    start = read_object(outline[0].get("message", NULL))
    changes = [read_object(event["delta"]) for event in outline if "delta" in event]
    changes += [without(event, "type", "message", "delta") for event in outline]
    message = fold(columns([start, *changes]), _MESSAGE_RULES, constant)
    require(has(message, "usage") and not has(message, "content"))
    blocks: list[Fields] = []
    for index, run in groupby(of_blocks, lambda event: event.index):
        require(index == len(blocks))
        blocks.append(_whole_block(list(run)))
    return message | {"content": to_raw(blocks)}


def _whole_block(events: list[_BlockEvent]) -> Fields:
    require(events[0].type == "content_block_start" and events[-1].type == "content_block_stop")
    start = events[0].content_block or {}
    kinds = _deltas_of(start)
    deltas = [event.delta for event in events if event.type == "content_block_delta" and event.delta]
    require(len(deltas) == len(events) - 2)

    values = columns(deltas)
    types = values.pop("type", [])
    require(len(types) == len(deltas) and kinds.keys() >= set(map(read_text, types)))
    expected = {name for names in kinds.values() for name in names}
    for name in values.keys() - expected:
        unknown(values.pop(name))
    if citations := values.pop("citation", None):
        values["citations"] = [to_raw(citations)]
    for name in values.keys() & start.keys():
        values[name].insert(0, start[name])
    return _with_input(start | fold(values, _BLOCK_RULES, constant))


def _with_input(block: Fields) -> Fields:
    if not is_empty(text := block.pop("partial_json", NULL)):
        require(not has(block, "input"))
        block["input"] = Raw(read_text(text).encode())
        read_object(block["input"])  # an input that was cut short has no plain form
    return block
