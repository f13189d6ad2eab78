"""Chat Completions, from a completion to chunks and back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import MappingProxyType

import msgspec
from msgspec import Raw

from warmgate.dialects.reshaping.chat_deltas import DELTA_RULES, REASONING_RULES, whole_call
from warmgate.dialects.reshaping.fields import (
    NO_FIELDS,
    NO_TEXT,
    NULL,
    Fields,
    LossError,
    columns,
    constant,
    extended,
    fold,
    has,
    is_empty,
    is_text,
    latest,
    nested,
    objects_among,
    objects_in,
    objects_within,
    read_index,
    read_object,
    require,
    to_raw,
    unknown,
    without,
)
from warmgate.dialects.sse import write_event

_ZERO = Raw(b"0")
_ASSISTANT = Raw(b'"assistant"')
_PADDING = ("obfuscation", "p")  # OpenAI's and Mistral's


def _first_time(values: list[Raw]) -> Raw:
    """Some servers stamp each chunk anew, and Azure's opening chunk has 0."""
    return next((value for value in values if value not in (_ZERO, NULL)), values[0])


_CHUNK_RULES = MappingProxyType(
    {
        "created": _first_time,
        "x_groq": nested({}, constant),
        **dict.fromkeys(("object", "usage", "timings", "citations", "search_results"), latest),
    }
)
_CHOICE_RULES = MappingProxyType(
    {
        "delta": nested({**DELTA_RULES, "channel": latest}, unknown),
        "logprobs": nested({"content": extended, "refusal": extended}, unknown),
        "message": latest,  # Perplexity repeats the message so far
        "token_ids": extended,  # vLLM's
        "content_filter_results": nested({}, constant),  # Azure's, whose categories vary by chunk
    }
)


def stream(completion: Fields, include_usage: bool) -> Iterator[bytes]:
    require(has(completion, "usage") or not include_usage)
    shared = {**without(completion, "choices", "usage"), "object": "chat.completion.chunk"}
    # Encoded once, since every chunk repeats it.
    start = msgspec.json.encode(shared)[:-1] + b',"choices":'
    end = b',"usage":null}' if include_usage else b"}"
    for index, choice in enumerate(objects_in(completion, "choices")):
        require(read_index(choice.get("index", _ZERO)) == index)
        blank = {"index": index, "delta": NO_FIELDS, "logprobs": None, "finish_reason": None}
        if "logprobs" not in choice:
            del blank["logprobs"]
        for step in _steps(choice):
            yield write_event(start + msgspec.json.encode([{**blank, **step}]) + end)
    if include_usage:
        yield write_event(start + b'[],"usage":%b}' % bytes(completion["usage"]))
    yield write_event(b"[DONE]")


def _steps(choice: Fields) -> Iterator[Mapping[str, object]]:
    message = read_object(choice.get("message", NULL))
    said = {name: value for name, value in without(message, "role").items() if not is_empty(value)}
    calls = objects_in(said, "tool_calls")
    said.pop("tool_calls", None)
    for name, value in said.items():
        require(name in DELTA_RULES and _are_equal(DELTA_RULES[name]([value]), value))

    opening = {name: value for name, value in message.items() if is_empty(value)}
    if is_text(said.get("content", NULL)):
        opening["content"] = NO_TEXT
    yield {"delta": {"role": message.get("role", _ASSISTANT), **opening}}
    if reasoning := {name: said.pop(name) for name in REASONING_RULES if name in said}:
        yield {"delta": reasoning}
    scores = {"logprobs": choice["logprobs"]} if choice.get("logprobs", NULL) != NULL else {}
    if said or scores:
        yield {"delta": said, **fold(columns([scores]), _CHOICE_RULES, unknown)}
    for index, call in enumerate(calls):
        yield {"delta": {"tool_calls": [{"index": index, **whole_call([call])}]}}
    if has(choice, "delta"):  # Perplexity leaves an empty one in a plain reply
        require(all(map(is_empty, without(read_object(choice["delta"]), "role").values())))
    yield without(choice, "index", "message", "delta", "logprobs")


def assemble(events: list[bytes]) -> Fields:
    chunks = list(map(read_object, events))
    _require_final_usage(chunks)
    values = columns(chunks)
    fragments = defaultdict(list)
    for choice in objects_within(values.pop("choices", ())):
        fragments[read_index(choice.get("index", _ZERO))].append(choice)
    require(sorted(fragments) == list(range(len(fragments))))
    for name in _PADDING:
        values.pop(name, None)
    return fold(values, _CHUNK_RULES, constant) | {
        "object": to_raw("chat.completion"),
        "choices": to_raw([_whole_choice(fragments[index]) for index in range(len(fragments))]),
    }


def _require_final_usage(chunks: list[Fields]) -> None:
    """A count that was followed by more of the answer is not the total."""
    for chunk in reversed(chunks):
        if has(chunk, "usage"):
            return
        deltas = objects_among(choice.get("delta", NULL) for choice in objects_in(chunk, "choices"))
        require(not any(has(delta, name) for delta in deltas for name in delta if name != "role"))
    raise LossError


def _whole_choice(fragments: list[Fields]) -> Fields:
    choice = fold(columns(fragments), _CHOICE_RULES, constant)
    # Groq labels each piece with a channel, which the name of its field tells as well.
    said = without(read_object(choice.pop("delta", NULL)), "channel")
    message = {"role": _ASSISTANT, "content": NULL, **said}
    if has(choice, "message"):
        for name, value in read_object(choice["message"]).items():
            require(is_empty(value) or _are_equal(value, message.get(name, NULL)))
    return {"index": _ZERO, "message": NULL, **choice} | {"message": to_raw(message)}


def _are_equal(one: Raw, other: Raw) -> bool:
    return one == other or bool(msgspec.json.decode(one) == msgspec.json.decode(other))
