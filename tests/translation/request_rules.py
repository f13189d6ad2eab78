"""What each API demands of a request: the official SDK's types, and the order of calls and results."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from anthropic.types import message_create_params
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from typing_extensions import get_type_hints, is_typeddict

_TYPES = {
    "chat": completion_create_params.CompletionCreateParamsBase,
    "responses": response_create_params.ResponseCreateParamsBase,
    "messages": message_create_params.MessageCreateParamsBase,
}
# Anthropic's older models take these, though its SDK no longer names them.
_UNTYPED = {"messages": ("temperature", "top_p", "top_k")}


def assert_acceptable(api, body):
    for name, kind in _members(_TYPES[api])[0].items():
        assert name not in body or _fits(body[name], kind), (name, body[name])
    known, required = _members(_TYPES[api])
    assert required <= body.keys() <= {*known, "stream", *_UNTYPED.get(api, ())}
    {"chat": _check_chat, "responses": _check_responses, "messages": _check_messages}[api](body)


@cache
def _members(kind):
    marked = get_type_hints(kind, include_extras=True)
    return get_type_hints(kind), {name for name, each in marked.items() if "Required" in _head(each)}


def _head(kind):
    return re.findall(r"\w+", str(kind).partition("[")[0])


def _fits(value, kind):
    origin, inner = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return True
    if origin in (Union, UnionType):
        return any(_fits(value, each) for each in inner)
    if origin is Literal:
        return value in inner
    if is_typeddict(kind):
        known, required = _members(kind)
        if not isinstance(value, dict) or not required <= value.keys() <= known.keys():
            return False
        return all(_fits(each, known[name]) for name, each in value.items())
    if origin and issubclass(origin, Mapping):
        return isinstance(value, dict)
    if origin and issubclass(origin, Iterable):
        return isinstance(value, list) and all(_fits(each, inner[0]) for each in value)
    return isinstance(value, (int, float) if kind is float else origin or kind)


def _check_chat(body):
    waiting = []
    for message in body["messages"]:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call["id"] for call in message.get("tool_calls", ())]
            assert all(0 < len(each) <= 40 for each in waiting)
    assert not waiting


def _check_responses(body):
    made = [item["call_id"] for item in body["input"] if item["type"].endswith("_call")]
    assert made == [item["call_id"] for item in body["input"] if item["type"].endswith("_output")]
    assert len(set(made)) == len(made)
    assert body["store"] is False


def _check_messages(body):
    waiting, seen = [], []
    for at, message in enumerate(body["messages"]):
        blocks = message["content"]
        assert message["role"] == ("user", "assistant")[at % 2]
        assert blocks
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        assert [block.get("tool_use_id") for block in blocks[: len(waiting)]] == waiting
        assert all(block["type"] != "tool_result" for block in blocks[len(waiting) :])
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        seen += waiting
    assert not waiting
    assert len(set(seen)) == len(seen)
    assert all(re.fullmatch(r"[\w-]+", each, re.ASCII) for each in seen)
    assert body.get("thinking", {}).get("budget_tokens", 0) < body["max_tokens"]
