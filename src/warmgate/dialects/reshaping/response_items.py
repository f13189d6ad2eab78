"""The output items of a Responses reply, and the events in which each kind arrives."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

from warmgate.dialects.reshaping.fields import (
    NO_ITEMS,
    NO_TEXT,
    NULL,
    Fields,
    has,
    items_in,
    objects_in,
    require,
    reset,
    text_in,
)

Event = tuple[str, Mapping[str, object]]


class Text(NamedTuple):
    """A field that arrives in `.delta` events, and then whole in a `.done` event."""

    event: str
    field: str


class Parts(NamedTuple):
    """A list in an item, whose parts each have an `.added` and a `.done` event."""

    event: str
    field: str
    index_field: str


class Kind(NamedTuple):
    text: Text | None = None
    parts: tuple[Parts, ...] = ()
    # The stages of a tool that the provider runs. Each has an event, as has the status that it ends in.
    stages: tuple[str, ...] = ()


CONTENT = Parts("response.content_part", "content", "content_index")
SUMMARY = Parts("response.reasoning_summary_part", "summary", "summary_index")
PART_TEXTS = MappingProxyType(
    {
        "output_text": Text("response.output_text", "text"),
        "refusal": Text("response.refusal", "refusal"),
        "reasoning_text": Text("response.reasoning_text", "text"),
        "summary_text": Text("response.reasoning_summary_text", "text"),
    }
)
ANNOTATION_ADDED = "response.output_text.annotation.added"
_WHOLE_CALLS = ("computer_call", "local_shell_call", "shell_call", "apply_patch_call", "tool_search_call")
_WHOLE_RESULTS = ("shell_call_output", "tool_search_output", "mcp_approval_request", "compaction")
KINDS = MappingProxyType(
    {
        "message": Kind(parts=(CONTENT,)),
        "reasoning": Kind(parts=(SUMMARY, CONTENT)),
        "function_call": Kind(Text("response.function_call_arguments", "arguments")),
        "custom_tool_call": Kind(Text("response.custom_tool_call_input", "input")),
        "code_interpreter_call": Kind(
            Text("response.code_interpreter_call_code", "code"), stages=("in_progress", "interpreting")
        ),
        "mcp_call": Kind(Text("response.mcp_call_arguments", "arguments"), stages=("in_progress",)),
        "mcp_list_tools": Kind(stages=("in_progress",)),
        "web_search_call": Kind(stages=("in_progress", "searching")),
        "file_search_call": Kind(stages=("in_progress", "searching")),
        "image_generation_call": Kind(stages=("in_progress", "generating")),
        **dict.fromkeys(_WHOLE_CALLS + _WHOLE_RESULTS, Kind()),
    }
)


def item_events(item: Fields, index: int) -> Iterator[Event]:
    name = text_in(item, "type")
    require(name in KINDS)
    kind = KINDS[name]
    blanks = {parts.field: NO_ITEMS for parts in kind.parts} | (
        {kind.text.field: NO_TEXT} if kind.text else {}
    )
    started = reset(item, status="in_progress", **blanks)
    yield "response.output_item.added", {"output_index": index, "item": started}
    if kind != Kind():
        yield from _progress(item, name, {"item_id": text_in(item, "id"), "output_index": index})
    yield "response.output_item.done", {"output_index": index, "item": item}


def _progress(item: Fields, name: str, place: dict[str, object]) -> Iterator[Event]:
    kind = KINDS[name]
    stages = [(f"response.{name}.{stage}", place) for stage in kind.stages]
    yield from stages[:1]
    if kind.text and item.get(kind.text.field, NULL) != NULL:
        yield from _text_events(kind.text, item, place)
    yield from stages[1:]
    for parts in kind.parts:
        for index, part in enumerate(objects_in(item, parts.field)):
            yield from _part_events(parts, part, place | {parts.index_field: index})
    if stages:
        status = text_in(item, "status") if has(item, "status") else "completed"
        if name.startswith("mcp_") and has(item, "error"):  # only these have an event for failing
            yield f"response.{name}.failed", place
        elif status == "completed":
            yield f"response.{name}.completed", place


def _part_events(parts: Parts, part: Fields, place: dict[str, object]) -> Iterator[Event]:
    name = text_in(part, "type")
    require(name in PART_TEXTS and (name == "summary_text") == (parts is SUMMARY))
    text = PART_TEXTS[name]
    started = reset(part, annotations=NO_ITEMS, logprobs=NO_ITEMS, **{text.field: NO_TEXT})
    yield f"{parts.event}.added", place | {"part": started}
    scores = {"logprobs": items_in(part, "logprobs")} if name == "output_text" else {}
    *deltas, done = _text_events(text, part, place | scores)
    yield from deltas
    for index, annotation in enumerate(items_in(part, "annotations")):
        yield ANNOTATION_ADDED, place | {"annotation_index": index, "annotation": annotation}
    yield done
    yield f"{parts.event}.done", place | {"part": part}


def _text_events(text: Text, holder: Fields, place: Mapping[str, object]) -> Iterator[Event]:
    if text_in(holder, text.field):
        yield f"{text.event}.delta", {**place, "delta": holder[text.field]}
    yield f"{text.event}.done", {**place, text.field: holder[text.field]}
