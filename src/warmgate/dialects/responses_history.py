"""The parts of Responses that the gateway keeps, in place of an upstream that keeps nothing."""

import re
from collections.abc import Mapping

import msgspec
from msgspec import Raw, Struct

from warmgate.dialects.dialect import UNREADABLE
from warmgate.dialects.sse import event_data
from warmgate.dialects.translation.requests.raw_objects import all_elements, elements, encoded, members, text

OWN_RESPONSE = "resp_wg_"
_OWN_ITEM = re.compile(r"[a-z]+_wg_([0-9a-f]{32})_([0-9]{1,6})")


class _Closing(Struct):
    type: str = ""
    response: Raw = Raw(b"")


def response_in_stream(events: bytes) -> bytes | None:
    """The whole response, if these events end with it."""
    try:
        last = msgspec.json.decode(b"".join(event_data(events)[-1:]), type=_Closing)
    except UNREADABLE:
        return None
    return bytes(last.response) if last.type in ("response.completed", "response.incomplete") else None


def id_of(response: bytes) -> str:
    return text(members(Raw(response)).get("id")) or ""


def origin_of(item_id: str) -> tuple[str, int] | None:
    """The response that holds an item of the gateway's own, and the item's place in its output."""
    match = _OWN_ITEM.fullmatch(item_id)
    return None if match is None else (OWN_RESPONSE + match[1], int(match[2]))


def input_items(given: bytes) -> list[Raw]:
    """Raises ApiError."""
    if given.startswith(b'"'):
        return [encoded({"type": "message", "role": "user", "content": _as_parts(Raw(given), "input_text")})]
    return all_elements(Raw(given), "input")


def in_full(item: Raw) -> Mapping[str, object]:
    """An input item as OpenAI lists it, whichever short form of a message it came in."""
    fields = members(item)
    if "role" not in fields:
        return fields
    content = fields.get("content", Raw(b"[]"))
    kind = "output_text" if text(fields["role"]) == "assistant" else "input_text"
    parts = content if text(content) is None else _as_parts(content, kind)
    return {**fields, "type": "message", "content": parts}


def _as_parts(words: Raw, kind: str) -> list[dict[str, object]]:
    return [{"type": kind, "text": words, **({"annotations": []} if kind == "output_text" else {})}]


def output_items(response: bytes) -> list[Raw]:
    """Without their ids, which a provider would look for among its own."""
    items = map(members, elements(members(Raw(response)).get("output")))
    return [encoded({name: value for name, value in item.items() if name != "id"}) for item in items]
