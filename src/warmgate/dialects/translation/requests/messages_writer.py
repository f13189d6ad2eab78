"""Writes a Messages request."""

from typing import Any

import msgspec
from msgspec import Raw

from warmgate.dialects.translation.blocks import Block, File, Image, Reasoning, Text, ToolCall, ToolResult
from warmgate.dialects.translation.requests import efforts
from warmgate.dialects.translation.requests.breakpoints import marked_fields
from warmgate.dialects.translation.requests.model import Thinking
from warmgate.dialects.translation.requests.signed_turns import THINKING_TYPES, thinks_in_open_turn
from warmgate.dialects.translation.requests.writing import GO_ON, Draft, Json, Written, some, text_in


class _AnyObject(msgspec.Struct):
    pass


_check_object = msgspec.json.Decoder(_AnyObject).decode


def write_messages(draft: Draft) -> Written:
    body, profile, request = draft.body, draft.profile, draft.request
    if system := _blocks(draft, draft.conversation.instructions):
        body["system"] = system
    body["messages"] = _messages(draft)
    _add_tools(draft)
    body["max_tokens"] = draft.max_tokens() or _most_output(draft, profile.default_max_tokens)
    thinks = _add_thinking(draft)
    if output := draft.toolbox.output:
        body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": output.schema}
        if output.description:
            draft.losses.drop(f"{draft.names.output}.description")
    if "sampling" in profile.open_keys:
        draft.add_sampling(profile.sampling)
    elif thinks:  # Claude takes no sampling settings with thinking, and only one of the first two otherwise
        draft.add_sampling(())
    else:
        draft.add_sampling(("temperature" if "temperature" in request.sampling else "top_p", "top_k"))
    if any(not stop.strip() for stop in request.stop):
        draft.losses.refuse(draft.names.stop, problem="a stop sequence must hold more than whitespace")
    else:
        draft.add_stop("stop_sequences", None)
    draft.verbosity()
    if profile.cache_breakpoints and not request.has_breakpoints and "cache_control" not in request.extras:
        parts: dict[str, Raw] = {
            name: Raw(msgspec.json.encode(body[name]))
            for name in ("tools", "system", "messages")
            if name in body
        }
        body.update(marked_fields(parts))
    return draft.finish(f"anthropic-beta: {','.join(profile.betas)}\r\n".encode() if profile.betas else b"")


def _messages(draft: Draft) -> list[Json]:
    messages: list[Json] = []

    def add(role: str, content: list[Json]) -> None:
        if content and messages and messages[-1]["role"] == role:
            messages[-1]["content"] += content
        elif content:
            messages.append({"role": role, "content": content})

    for step in draft.conversation.steps:
        content = _blocks(draft, step.blocks)
        while content and content[-1]["type"] in THINKING_TYPES:  # refused as the end of a message
            content.pop()
            draft.losses.drop("reasoning_history")
        add(step.role, content)
        add("user", _blocks(draft, step.results))
    if not messages or messages[0]["role"] != "user":
        messages.insert(0, {"role": "user", "content": [{"type": "text", "text": GO_ON}]})
    last = messages[-1]["content"][-1]
    if messages[-1]["role"] == "assistant" and draft.conversation.is_prefilled and "text" in last:
        last["text"] = last["text"].rstrip()
    elif messages[-1]["role"] == "assistant" and last["type"] != "tool_use":
        add("user", [{"type": "text", "text": GO_ON}])  # or it would be continued, not answered
    return messages


def _blocks(draft: Draft, blocks: list[Any]) -> list[Json]:
    written = []
    for block in blocks:
        if each := _block(draft, block):
            if mark := getattr(block, "cache_control", None):
                each["cache_control"] = mark
            written.append(each)
    return written


def _block(draft: Draft, block: Block) -> Json | None:
    if isinstance(block, Text):
        return None if block.text.isspace() else {"type": "text", "text": block.text}
    if isinstance(block, ToolCall):
        return {"type": "tool_use", "id": block.id, "name": block.name, "input": _input(block.arguments)}
    if isinstance(block, ToolResult):
        content = _blocks(draft, block.content)
        marks = [part.pop("cache_control") for part in content if "cache_control" in part]
        return some(
            type="tool_result",
            tool_use_id=block.call_id,
            content=content or None,
            is_error=block.is_error or None,
            cache_control=marks[-1] if marks else None,  # Anthropic takes none inside a result
        )
    if isinstance(block, Image):
        if block.detail:
            draft.losses.drop("image.detail")
        return {"type": "image", "source": _source(block)}
    if isinstance(block, File):
        return some(type="document", source=_source(block), title=block.name or None)
    return _thought(draft, block) if isinstance(block, Reasoning) else None


def _source(block: Image | File) -> Json:
    if block.url is not None:
        return {"type": "url", "url": block.url}
    return {"type": "base64", "media_type": block.media_type, "data": block.data}


def _input(arguments: str) -> Raw | Json:
    try:
        _check_object(arguments)
    except (msgspec.DecodeError, RecursionError):
        return {"invalid_json": arguments}  # a model's slip stays in the history, which must remain usable
    return Raw(arguments.encode())


def _thought(draft: Draft, reasoning: Reasoning) -> Json | None:
    payload = draft.returned(reasoning)
    if signature := text_in(payload, "signature"):
        signed = payload.get("thinking")
        return {
            "type": "thinking",
            "thinking": signed if isinstance(signed, str) else reasoning.text,
            "signature": signature,
        }
    if data := text_in(payload, "data"):
        return {"type": "redacted_thinking", "data": data}
    if reasoning.text or payload:
        draft.losses.drop("reasoning_history")
    return None


def _add_tools(draft: Draft) -> None:
    toolbox = draft.toolbox
    if not toolbox.tools:
        return
    draft.body["tools"] = [
        some(
            name=tool.name,
            description=tool.description or None,
            input_schema=tool.parameters,
            strict=tool.strict or None,
            cache_control=tool.cache_control,
        )
        for tool in toolbox.tools
    ]
    kind = "tool" if toolbox.forced else "any" if toolbox.mode == "required" else toolbox.mode
    is_answer = toolbox.forced is not None and toolbox.forced == toolbox.schema_tool
    is_single = kind != "none" and (draft.request.parallel_calls is False or is_answer)
    if kind != "auto" or is_single:
        draft.body["tool_choice"] = some(
            type=kind, name=toolbox.forced, disable_parallel_tool_use=is_single or None
        )


def _most_output(draft: Draft, wanted: int) -> int:
    return min(wanted, draft.profile.max_output_tokens or wanted)


def _add_thinking(draft: Draft) -> bool:
    """Whether the model will think."""
    thinking, switch = draft.thinking(), draft.profile.thinking_switch
    if switch == "adaptive":
        return _add_adaptive(draft, thinking)
    if thinking.on and switch == "budget" and _add_budget(draft, thinking):
        return True
    if thinking.on or thinking.effort:
        draft.losses.drop(draft.names.thinking)
    return False


def _add_adaptive(draft: Draft, thinking: Thinking) -> bool:
    if thinking.on is False and "none" in draft.profile.efforts:
        draft.body["thinking"] = {"type": "disabled"}
        return False
    if thinking.on:
        draft.body["thinking"] = {"type": "adaptive", "display": "summarized"}
    if effort := draft.effort(thinking, has_switch=thinking.on is not False):
        draft.body["output_config"] = {"effort": effort}
    return bool(thinking.on)


def _add_budget(draft: Draft, thinking: Thinking) -> bool:
    """The budget is a part of `max_tokens`, and must leave room for the answer."""
    body, budget = draft.body, efforts.budget_of(thinking)
    roles_and_types = (
        (each["role"], [block["type"] for block in each["content"]]) for each in reversed(body["messages"])
    )
    if draft.conversation.is_prefilled or not thinks_in_open_turn(roles_and_types):
        return False
    limit = body["max_tokens"]
    if draft.request.max_tokens is None:
        limit = _most_output(draft, limit + budget)
    if thinking.budget is None or budget >= limit:
        budget = min(budget, limit * 3 // 4)
    if budget < efforts.LEAST_BUDGET:
        return False
    body.update(max_tokens=limit, thinking={"type": "enabled", "budget_tokens": budget})
    return True
