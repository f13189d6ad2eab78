"""Checks a whole reply, and mends its wrapping. All that is not mended keeps its bytes.

The answer is the reply's last run of text. Text that comes before a call to a tool is no answer.
"""

from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from types import MappingProxyType

from msgspec import Raw

from warmgate.core.config.schema import Api
from warmgate.dialects.translation.requests.raw_objects import Members, elements, encoded, members, text
from warmgate.structured.contracts import Contract
from warmgate.structured.demands import tool_key
from warmgate.structured.endings import ending_of, is_callers_tool
from warmgate.structured.usual_replies import usual_answer
from warmgate.structured.verdicts import Ending, Findings, no_answer

_TEXT_TYPES = ("text", "output_text")
_UNSET = (b"null", b'""', b"{}", b"[]", b"0", b"false")


def checked_reply(api: Api, body: bytes, contract: Contract, findings: Findings) -> bytes:
    """Raises ViolationError."""
    schema = contract.text
    if schema is not None and (answer := usual_answer(api, body)) is not None and schema.fits(answer):
        return body
    reply = object_in(body)
    if not reply or is_set(reply.get("error")):
        findings.note_ending(Ending.FAILED)
        return body
    changes = _CHECKS[api](reply, contract, findings)
    return bytes(encoded(reply | changes)) if changes else body


def object_in(data: bytes) -> Members:
    """Empty unless all of it can be read, since a string that is not UTF-8 would pass for an empty one."""
    try:
        data.decode()
    except UnicodeDecodeError:
        return {}
    return members(Raw(data.removeprefix(BOM_UTF8)))


def makes_call(message: Members, calls: list[Members]) -> bool:
    """Of a Chat message or delta. Some servers fill these fields with blanks."""
    holders = [message.get("function_call"), *(call.get("function") or call.get("custom") for call in calls)]
    return any(is_set(members(holder).get("name")) for holder in holders if holder is not None)


def arguments_in(function: Members) -> str:
    """Some servers write them as an object, where the API has its text."""
    if (given := text(raw := function.get("arguments"))) is not None:
        return given
    return "" if raw is None or bytes(raw) == b"null" else bytes(raw).decode()


def is_set(raw: Raw | None) -> bool:
    return raw is not None and (len(raw) > len(b"false") or bytes(raw) not in _UNSET)


def checked_item(item: Members, contract: Contract, findings: Findings, is_answer: bool) -> Members:
    """The changes to an item of a Response. Raises ViolationError."""
    if text(item.get("type")) == "function_call":
        return _arguments(item, contract, findings)
    return _content(item.get("content"), contract, findings) if is_answer else {}


def checked_response(response: Members, contract: Contract, findings: Findings) -> Members:
    items = [members(item) for item in elements(response.get("output"))]
    kinds = [text(item.get("type")) for item in items]
    last = max((at for at, kind in enumerate(kinds) if kind == "message"), default=None)
    parts = () if last is None else map(members, elements(items[last].get("content")))
    has_refused = any(text(part.get("type")) == "refusal" for part in parts)
    ending = ending_of(reason_in(response), has_refused, any(map(is_callers_tool, kinds)))
    findings.note_ending(ending)
    if not ending.is_checked:
        return {}
    if ending is Ending.ANSWERED and last is None and contract.text is not None:
        raise no_answer()
    answer = last if ending is Ending.ANSWERED else None
    if answer and contract.text is not None:
        earlier = (item for item, kind in zip(items[:answer], kinds, strict=False) if kind == "message")
        findings.note_earlier_text(
            "".join(text_in(item.get("content")) for item in earlier if not is_commentary(item))
        )
    changes = [checked_item(item, contract, findings, at == answer) for at, item in enumerate(items)]
    changed = _listed("output", items, changes)
    if changed and answer is not None and "output_text" in response:  # which some servers add
        changed["output_text"] = encoded(text_in((items[answer] | changes[answer]).get("content")))
    return changed


def is_commentary(item: Members) -> bool:
    return text(item.get("phase")) == "commentary"


def reason_in(response: Members) -> str | None:
    status = text(response.get("status"))
    is_filtered = text(members(response.get("incomplete_details")).get("reason")) == "content_filter"
    return "content_filter" if is_filtered else status


def text_in(content: Raw | None) -> str:
    """Of a string, or of the text among a list of parts."""
    if (whole := text(content)) is not None:
        return whole
    return "".join(text(part.get("text")) or "" for part in map(members, elements(content)) if _is_text(part))


def _chat(reply: Members, contract: Contract, findings: Findings) -> Members:
    choices = [members(choice) for choice in elements(reply.get("choices"))]
    if not choices and contract.text is not None:
        raise no_answer()
    return _listed("choices", choices, [_choice(choice, contract, findings) for choice in choices])


def _choice(choice: Members, contract: Contract, findings: Findings) -> Members:
    message = members(choice.get("message"))
    calls = [members(call) for call in elements(message.get("tool_calls"))]
    has_called = makes_call(message, calls)
    ending = ending_of(text(choice.get("finish_reason")), is_set(message.get("refusal")), has_called)
    findings.note_ending(ending)
    if ending is Ending.ANSWERED:
        changes = _content(message.get("content"), contract, findings)
    elif ending is Ending.CALLED_TOOLS:
        changes = _listed("tool_calls", calls, [_call(call, contract, findings) for call in calls])
    else:
        return {}
    return changes and {"message": encoded(message | changes)}


def _call(call: Members, contract: Contract, findings: Findings) -> Members:
    function = members(call.get("function"))
    changes = _arguments(function, contract, findings)
    return changes and {"function": encoded(function | changes)}


def _messages(reply: Members, contract: Contract, findings: Findings) -> Members:
    blocks = [members(block) for block in elements(reply.get("content"))]
    ending = ending_of(text(reply.get("stop_reason")), False, any(map(_is_tool_use, blocks)))
    findings.note_ending(ending)
    if ending is Ending.CALLED_TOOLS:
        return _listed("content", blocks, [_input(block, contract, findings) for block in blocks])
    return _content(reply.get("content"), contract, findings) if ending is Ending.ANSWERED else {}


def _is_tool_use(block: Members) -> bool:
    return text(block.get("type")) == "tool_use"


def _input(block: Members, contract: Contract, findings: Findings) -> Members:
    name = text(block.get("name")) or ""
    if not _is_tool_use(block) or (schema := contract.tools.get(name)) is None:
        return {}
    given = bytes(block.get("input", b"null")).decode()
    # A translation puts arguments that are no JSON object under this key, which a loose schema would let by.
    broken = text(members(block.get("input")).get("INVALID_JSON"))
    json = findings.mend(schema, given if broken is None else broken, name)
    return {} if json == given else {"input": Raw(json.encode())}


def _arguments(function: Members, contract: Contract, findings: Findings) -> Members:
    name = tool_key(text(function.get("namespace")), text(function.get("name")))
    if (schema := contract.tools.get(name)) is None:
        return {}
    json = findings.mend(schema, arguments_in(function), name)
    return {} if json == text(function.get("arguments")) else {"arguments": encoded(json)}


def _content(content: Raw | None, contract: Contract, findings: Findings) -> Members:
    if contract.text is None:
        return {}
    if (given := text(content)) is not None:
        json = findings.mend(contract.text, given)
        return {} if json == given else {"content": encoded(json)}
    parts = [members(part) for part in elements(content)]
    if (run := _last_run(parts)).start:
        findings.note_earlier_text(text_in(encoded(parts[: run.start])))
    given = "".join(text(parts[at].get("text")) or "" for at in run)
    if (json := findings.mend(contract.text, given)) == given:
        return {}
    # Citations hold offsets into the text that has gone.
    kept = parts[run.start] | {"text": encoded(json)}
    kept |= {"annotations": encoded([])} if "annotations" in kept else {}
    return {"content": encoded([*parts[: run.start], kept, *parts[run.stop :]])}


def _last_run(parts: list[Members]) -> range:
    stop = max((at + 1 for at, part in enumerate(parts) if _is_text(part)), default=0)
    return range(max((at + 1 for at in range(stop) if not _is_text(parts[at])), default=0), stop)


def _is_text(part: Members) -> bool:
    return text(part.get("type")) in _TEXT_TYPES


def _listed(name: str, items: list[Members], changes: list[Members]) -> Members:
    return {name: encoded(list(map(dict.__or__, items, changes)))} if any(changes) else {}


_CHECKS: Mapping[Api, Callable[[Members, Contract, Findings], Members]] = MappingProxyType(
    {"chat": _chat, "messages": _messages, "responses": checked_response}
)
