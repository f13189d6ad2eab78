"""Writes a Chat Completions request."""

from warmgate.dialects.model_families import only_reasons
from warmgate.dialects.translation.blocks import Block, File, Image, Reasoning, Text, ToolCall
from warmgate.dialects.translation.requests.media import inline_file, url_of
from warmgate.dialects.translation.requests.model import Thinking
from warmgate.dialects.translation.requests.steps import Step, joined
from warmgate.dialects.translation.requests.writing import GO_ON, Draft, Json, Written, some, text_in

_SWITCHES = frozenset({"type", "enable_thinking", "template"})
_DETAILS = frozenset({"low", "high"})


def write_chat(draft: Draft) -> Written:
    body, profile = draft.body, draft.profile
    body["messages"] = _messages(draft)
    if draft.conversation.is_prefilled and profile.prefill == "partial":
        body["messages"][-1]["partial"] = True
    elif draft.conversation.is_prefilled and profile.prefill == "continue":
        body.update(continue_final_message=True, add_generation_prompt=False)
    _add_tools(draft)
    _add_format(draft)
    _add_thinking(draft)
    draft.add_sampling(profile.sampling)
    draft.add_stop("stop", profile.max_stops)
    body.update(some(**{profile.max_tokens_field: draft.max_tokens()}, verbosity=draft.verbosity()))
    if draft.request.stream and profile.stream_usage:
        body["stream_options"] = {"include_usage": True}
    return draft.finish()


def _messages(draft: Draft) -> list[Json]:
    conversation, profile = draft.conversation, draft.profile
    messages: list[Json] = []
    if conversation.instructions:
        messages.append({"role": "system", "content": joined(conversation.instructions)})
    attached: list[Block] = []  # a tool message holds only text, so its images follow as the user's
    for step in conversation.steps:
        if step.role == "user":
            attached += step.blocks
            continue
        is_answer = step.role == "assistant"
        message = _assistant(draft, step) if is_answer else {"role": "system", "content": joined(step.blocks)}
        if message is None:
            continue
        if profile.strict_turns and not attached and (not messages or messages[-1]["role"] == "system"):
            attached = [Text(GO_ON)]
        _add_user(draft, messages, attached)
        attached = []
        messages.append(message)
        for result in step.results:
            text = joined(result.content, "\n")
            if media := [block for block in result.content if not isinstance(block, Text)]:
                attached += [Text(f"Attached by the tool call {result.call_id}:"), *media]
                text = text or "The output is attached below."
            messages.append({"role": "tool", "tool_call_id": result.call_id, "content": text})
    would_continue = profile.prefill == "plain" or profile.strict_turns
    ends_open = would_continue and conversation.ends_with_assistant() and not conversation.is_prefilled
    if not attached and (ends_open or not messages):
        attached.append(Text(GO_ON))
    _add_user(draft, messages, attached)
    return messages


def _add_user(draft: Draft, messages: list[Json], blocks: list[Block]) -> None:
    if not blocks:
        return
    if draft.profile.strict_turns and messages and messages[-1]["role"] == "tool":
        messages.append({"role": "assistant", "content": "Noted."})
    if all(isinstance(block, Text) for block in blocks):
        messages.append({"role": "user", "content": joined(blocks)})
    else:
        messages.append({"role": "user", "content": [_part(draft, block) for block in blocks]})


def _part(draft: Draft, block: Block) -> Json:
    if isinstance(block, Image):
        detail = block.detail if block.detail in _DETAILS else None
        if detail != block.detail:
            draft.losses.drop("image.detail")
        return {"type": "image_url", "image_url": some(url=url_of(block), detail=detail)}
    if isinstance(block, File):
        return {"type": "file", "file": inline_file(block)}
    return {"type": "text", "text": joined([block])}


def _assistant(draft: Draft, step: Step) -> Json | None:
    calls = {
        block.id: {
            "id": block.id,
            "type": "function",
            "function": {"name": block.name, "arguments": block.arguments},
        }
        for block in step.blocks
        if isinstance(block, ToolCall)
    }
    text = joined(step.blocks, "")
    if not (text or calls):
        draft.losses.drop("reasoning_history")
        return None
    # OpenAI takes null or "" beside calls, but some chat templates fail on null.
    message: Json = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = list(calls.values())
    thoughts = [block for block in step.blocks if isinstance(block, Reasoning)]
    _add_thoughts(draft, message, "\n\n".join(thought.text for thought in thoughts if thought.text))
    for thought in thoughts:
        _add_opaque(message, draft.returned(thought), calls, step)
    stand_in = draft.profile.unsigned_call_signature
    if stand_in and calls and not any("extra_content" in call for call in calls.values()):
        message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": stand_in}}
    return message


def _add_thoughts(draft: Draft, message: Json, text: str) -> None:
    profile = draft.profile
    if text and profile.reasoning_history == "never":
        draft.losses.drop("reasoning_history")
    elif text or (
        profile.reasoning_history == "required" and (draft.toolbox.tools or "tool_calls" in message)
    ):
        message[profile.reasoning_field] = text or " "  # Kimi takes an empty one for a missing one


def _add_opaque(message: Json, payload: Json, calls: dict[str, Json], step: Step) -> None:
    if isinstance(details := payload.get("reasoning_details"), list):
        message.setdefault("reasoning_details", []).extend(details)
    if calls and isinstance(extra := payload.get("extra_content"), dict):
        signed = calls.get(step.call_ids.get(text_in(payload, "call_id") or "", ""))
        (signed or message["tool_calls"][0]).setdefault("extra_content", extra)


def _add_tools(draft: Draft) -> None:
    toolbox, body = draft.toolbox, draft.body
    if not toolbox.tools:
        return
    body["tools"] = [
        {
            "type": "function",
            "function": some(
                name=tool.name,
                description=tool.description,
                parameters=tool.parameters,
                strict=tool.strict or None,
            ),
        }
        for tool in toolbox.tools
    ]
    if toolbox.forced:
        body["tool_choice"] = {"type": "function", "function": {"name": toolbox.forced}}
    elif toolbox.mode != "auto":
        body["tool_choice"] = toolbox.mode
    body.update(some(parallel_tool_calls=draft.request.parallel_calls))


def _add_format(draft: Draft) -> None:
    output = draft.toolbox.output
    if output is None:
        return
    if output.schema is None:
        draft.body["response_format"] = {"type": "json_object"}
    else:
        schema = some(
            name=output.name,
            description=output.description,
            schema=output.schema,
            strict=output.strict or None,
        )
        draft.body["response_format"] = {"type": "json_schema", "json_schema": schema}


def _add_thinking(draft: Draft) -> None:
    switch, body, thinking = draft.profile.thinking_switch, draft.body, draft.thinking()
    has_switch = switch in _SWITCHES
    is_unasked = draft.request.api == "messages" and thinking == Thinking()
    if has_switch and is_unasked and not only_reasons(draft.destination.model):
        thinking = Thinking(on=False)  # which is what its absence means in Messages
    body.update(some(reasoning_effort=draft.effort(thinking, has_switch=has_switch)))
    if thinking.on is None:
        return
    if switch == "type":
        body["thinking"] = {"type": "enabled" if thinking.on else "disabled"}
    elif switch == "enable_thinking":
        body["enable_thinking"] = thinking.on
    elif switch == "template":
        # Qwen's and GLM's templates read the first name, and DeepSeek's and Kimi's the second.
        body["chat_template_kwargs"] = {"enable_thinking": thinking.on, "thinking": thinking.on}
