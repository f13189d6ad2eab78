"""How the deltas of one chat choice add up to its message."""

from itertools import groupby
from types import MappingProxyType

from msgspec import Raw

from warmgate.dialects.reshaping.fields import (
    NO_TEXT,
    NULL,
    Fields,
    Rule,
    columns,
    constant,
    extended,
    fold,
    has,
    is_text,
    joined,
    latest,
    nested,
    objects_within,
    read_index,
    read_object,
    read_objects,
    require,
    text_in,
    to_raw,
    unknown,
    without,
)

_TEXT = Raw(b'"text"')
_FUNCTION = nested({"name": constant, "arguments": joined}, unknown)
_CALL_RULES = MappingProxyType(
    {"function": _FUNCTION, "custom": nested({"name": constant, "input": joined}, unknown)}
)
_DETAIL_RULES = MappingProxyType({"text": joined, "summary": joined})
_GROWING_DETAILS = (Raw(b'"reasoning.text"'), Raw(b'"reasoning.summary"'))


def whole_call(fragments: list[Fields]) -> Fields:
    call = fold(columns(without(each, "index") for each in fragments), _CALL_RULES, constant)
    require(has(call, "function") or has(call, "custom"))
    return call


def _tool_calls(values: list[Raw]) -> Raw:
    calls: list[tuple[int, list[Fields]]] = []
    open_calls: dict[int, list[Fields]] = {}
    for fragment in objects_within(values):
        # Gemini sends each call whole, and with no index.
        require(has(fragment, "index") or "id" in fragment)
        index = read_index(fragment["index"]) if has(fragment, "index") else len(calls)
        if index not in open_calls or _begins_another(open_calls[index][0], fragment):
            open_calls[index] = []
            calls.append((index, open_calls[index]))
        open_calls[index].append(fragment)
    calls.sort(key=lambda call: call[0])
    whole = [whole_call(fragments) for _, fragments in calls]
    # A call that was taken up again under a shared index would be here in two halves.
    ids = [bytes(call["id"]) for call in whole if has(call, "id")]
    require(len(open_calls) == len(calls) or len(set(ids)) == len(ids))
    return to_raw(whole) if whole else latest(values)


def _begins_another(first: Fields, fragment: Fields) -> bool:
    """Ollama may give every call the index 0."""
    return (
        has(fragment, "id")
        and has(first, "id")
        and fragment["id"] != first["id"]
        and has(read_object(fragment.get("function", NULL)), "name")
    )


def _reasoning_details(values: list[Raw]) -> Raw:
    runs: list[list[Fields]] = []
    for fragment in objects_within(values):
        if runs and _continues(runs[-1][-1], fragment):
            runs[-1].append(fragment)
        else:
            runs.append([fragment])
    return to_raw([fold(columns(run), _DETAIL_RULES, constant) for run in runs]) if runs else latest(values)


def _continues(last: Fields, fragment: Fields) -> bool:
    """OpenRouter may give every detail the index 0, so a change of type or a signature ends one too."""
    return (
        fragment.get("type") in _GROWING_DETAILS
        and fragment["type"] == last.get("type")
        and fragment.get("index") == last.get("index")
        and not has(last, "signature")
    )


def _content(values: list[Raw]) -> Raw:
    """Text, unless typed parts come among it, as Mistral's thinking does."""
    if all(value == NULL or is_text(value) for value in values):
        return joined(values)
    parts: list[Fields] = []
    for value in values:
        if value not in (NULL, NO_TEXT):
            parts += [{"type": _TEXT, "text": value}] if is_text(value) else read_objects(value)
    return _merged(parts, {"text": joined, "thinking": _thinking, "closed": latest})


def _thinking(values: list[Raw]) -> Raw:
    return _merged(objects_within(values), {"text": joined})


def _merged(parts: list[Fields], rules: dict[str, Rule]) -> Raw:
    merged = []
    for kind, run in groupby(parts, lambda part: text_in(part, "type")):
        require(kind in rules)  # a part keeps its content under the name of its type
        merged.append(fold(columns(run), rules, constant))
    return to_raw(merged)


REASONING_RULES = MappingProxyType(
    {"reasoning_content": joined, "reasoning": joined, "reasoning_details": _reasoning_details}
)
DELTA_RULES: MappingProxyType[str, Rule] = MappingProxyType(
    {
        **REASONING_RULES,
        "role": constant,
        "content": _content,
        "refusal": joined,
        "annotations": extended,
        "tool_calls": _tool_calls,
        "function_call": _FUNCTION,
        # Gemini's signatures, which come whole.
        "extra_content": constant,
        "thought_signature": constant,
    }
)
