"""Writes a Responses request. It stores nothing upstream, and names nothing that is stored there."""

from itertools import groupby

from warmgate.dialects.translation.blocks import Block, File, Image, Reasoning, Text, ToolCall
from warmgate.dialects.translation.requests.media import inline_file, url_of
from warmgate.dialects.translation.requests.model import Content, Tool
from warmgate.dialects.translation.requests.steps import Step, joined
from warmgate.dialects.translation.requests.writing import GO_ON, Draft, Json, Written, some, text_in

_LEAST_OUTPUT = 16


def write_responses(draft: Draft) -> Written:
    body, conversation = draft.body, draft.conversation
    items: list[Json] = []
    # OpenAI looks for the word "JSON" in the input only, when it is asked for any JSON object.
    wants_object = draft.toolbox.output is not None and draft.toolbox.output.schema is None
    if conversation.instructions and (wants_object or not conversation.steps):
        items.append(_message("system", joined(conversation.instructions)))
    elif conversation.instructions:
        body["instructions"] = joined(conversation.instructions)
    for step in conversation.steps:
        if step.role == "assistant":
            items += _assistant(draft, step)
        else:
            items.append(_message(step.role, [_part(block) for block in step.blocks]))
    body.update(input=items or [_message("user", GO_ON)], store=False)
    _add_tools(draft)
    _add_reasoning(draft)
    if text := some(format=_format(draft), verbosity=draft.verbosity()):
        body["text"] = text
    draft.add_sampling(("temperature", "top_p"))
    draft.add_stop("stop", 0)
    body.update(some(max_output_tokens=draft.max_tokens(_LEAST_OUTPUT)))
    return draft.finish()


def _message(role: str, content: str | list[Json]) -> Json:
    return {"type": "message", "role": role, "content": content}


def _part(block: Block) -> Json:
    if isinstance(block, Image):
        return {"type": "input_image", "image_url": url_of(block), "detail": block.detail or "auto"}
    if isinstance(block, File):
        return {
            "type": "input_file",
            **(inline_file(block) if block.url is None else {"file_url": block.url}),
        }
    return {"type": "input_text", "text": joined([block])}


def _assistant(draft: Draft, step: Step) -> list[Json]:
    items: list[Json] = []
    for is_text, run in groupby(step.blocks, lambda block: isinstance(block, Text)):
        if is_text:
            items.append(_message("assistant", joined(list(run), "")))
            continue
        for block in run:
            if isinstance(block, ToolCall):
                items.append(_call(block))
            elif isinstance(block, Reasoning) and (item := _reasoning(draft, block)):
                items.append(item)
    while items and items[-1]["type"] == "reasoning":  # refused unless what it led to follows it
        items.pop()
        draft.losses.drop("reasoning_history")
    custom = {block.id for block in step.blocks if isinstance(block, ToolCall) and block.is_custom}
    for result in step.results:
        kind = "custom_tool_call_output" if result.call_id in custom else "function_call_output"
        items.append({"type": kind, "call_id": result.call_id, "output": _output(result.content)})
    return items


def _call(call: ToolCall) -> Json:
    kind, field = ("custom_tool_call", "input") if call.is_custom else ("function_call", "arguments")
    return {"type": kind, "call_id": call.id, "name": call.name, field: call.arguments}


def _output(content: list[Content]) -> str | list[Json]:
    if all(isinstance(block, Text) for block in content):
        return joined(content, "\n")
    return [_part(block) for block in content]


def _reasoning(draft: Draft, reasoning: Reasoning) -> Json | None:
    payload = draft.returned(reasoning)
    if (encrypted := text_in(payload, "encrypted_content")) is None:
        if reasoning.text or payload:
            draft.losses.drop("reasoning_history")
        return None
    summary = [{"type": "summary_text", "text": reasoning.text}] if reasoning.text else []
    return some(type="reasoning", id=text_in(payload, "id"), summary=summary, encrypted_content=encrypted)


def _add_tools(draft: Draft) -> None:
    toolbox, body = draft.toolbox, draft.body
    if not toolbox.tools:
        return
    body["tools"] = [_tool(tool) for tool in toolbox.tools]
    if toolbox.forced:
        kind = next(tool["type"] for tool in body["tools"] if tool["name"] == toolbox.forced)
        body["tool_choice"] = {"type": kind, "name": toolbox.forced}
    elif toolbox.mode != "auto":
        body["tool_choice"] = toolbox.mode
    body.update(some(parallel_tool_calls=draft.request.parallel_calls))


def _tool(tool: Tool) -> Json:
    named = {"name": tool.name, "description": tool.description}
    if not tool.is_custom:
        # Left out, `strict` would default to true here and to false in the other APIs.
        return {"type": "function", **named, "parameters": tool.parameters, "strict": tool.strict}
    grammar = tool.grammar
    form = grammar and {"type": "grammar", "syntax": grammar.syntax, "definition": grammar.definition}
    return some(type="custom", **named, format=form)


def _format(draft: Draft) -> Json | None:
    output = draft.toolbox.output
    if output is None:
        return None
    if output.schema is None:
        return {"type": "json_object"}
    return some(
        type="json_schema",
        name=output.name,
        description=output.description,
        schema=output.schema,
        strict=output.strict,
    )


def _add_reasoning(draft: Draft) -> None:
    thinking, profile = draft.thinking(), draft.profile
    if effort := draft.effort(thinking):
        # OpenAI refuses summaries to some accounts, so they are asked for only where the caller expects text.
        wants_text = thinking.on and draft.request.api == "messages"
        draft.body["reasoning"] = some(effort=effort, summary="auto" if wants_text else None)
    if profile.encrypted_reasoning:
        draft.body["include"] = ["reasoning.encrypted_content"]
