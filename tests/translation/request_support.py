"""Small requests in each API, and a way to put them through the translation."""

import json

import pytest

from warmgate.core.config.profiles import ProfileConfig
from warmgate.core.envelope import Envelope
from warmgate.dialects.profiles import profile_for
from warmgate.dialects.translation.blocks import Reasoning, Text, ToolCall, ToolResult
from warmgate.dialects.translation.replies import translate_reply
from warmgate.dialects.translation.requests import Destination, UnsupportedError, read_request, write_request

PNG = "iVBORw0KGgo="
PDF = "JVBERi0xLjQ="
MARK = {"type": "ephemeral"}
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
# A maker of each API, with a model that can do most things.
VENDORS = {
    "chat": "openai/gpt-4.1",
    "responses": "openai/gpt-5.2",
    "messages": "anthropic/claude-haiku-4-5",
}


def envelope(body):
    return Envelope(json.dumps(body).encode())


def user(*content):
    return said("user", *content)


def assistant(*content):
    return said("assistant", *content)


def said(role, *content):
    is_plain = len(content) == 1 and isinstance(content[0], str)
    return {"role": role, "content": content[0] if is_plain else list(content)}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def ask(api, *turns, **fields):
    name = "input" if api == "responses" else "messages"
    return {"model": "asked", name: list(turns) or [user("Hi")], **fields}


def tool(api, name="weather", schema=SCHEMA, **more):
    if api == "messages":
        return {"name": name, "input_schema": schema, **more}
    function = {"name": name, "parameters": schema, **more}
    return {"type": "function", **({"function": function} if api == "chat" else function)}


def forcing(api, name):
    if api == "chat":
        return {"type": "function", "function": {"name": name}}
    return {"type": "tool" if api == "messages" else "function", "name": name}


def formatted(api, schema=SCHEMA, **more):
    """The fields that ask for an answer in a schema."""
    if api == "messages":
        return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}
    named = {"name": "place", "schema": schema, **more}
    if api == "chat":
        return {"response_format": {"type": "json_schema", "json_schema": named}}
    return {"text": {"format": {"type": "json_schema", **named}}}


def calls(api, *made):
    """The assistant's turn that makes these calls, each an id, a name and its arguments as text."""
    if api == "responses":
        return [{"type": "function_call", "call_id": i, "name": n, "arguments": a} for i, n, a in made]
    if api == "messages":
        uses = ({"type": "tool_use", "id": i, "name": n, "input": json.loads(a)} for i, n, a in made)
        return [assistant(*uses)]
    listed = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in made]
    return [{"role": "assistant", "content": None, "tool_calls": listed}]


def results(api, *given):
    if api == "responses":
        return [{"type": "function_call_output", "call_id": i, "output": each} for i, each in given]
    if api == "messages":
        return [user(*({"type": "tool_result", "tool_use_id": i, "content": each} for i, each in given))]
    return [{"role": "tool", "tool_call_id": i, "content": each} for i, each in given]


def image(api, url=f"data:image/png;base64,{PNG}"):
    if api == "chat":
        return {"type": "image_url", "image_url": {"url": url}}
    if api == "responses":
        return {"type": "input_image", "image_url": url, "detail": "auto"}
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def pdf(api):
    if api == "messages":
        source = {"type": "base64", "media_type": "application/pdf", "data": PDF}
        return {"type": "document", "source": source, "title": "a.pdf"}
    file = {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{PDF}"}
    return {"type": "file", "file": file} if api == "chat" else {"type": "input_file", **file}


def destination(api, model=None, issuer="up", **overrides):
    """`model` is `provider/name`, or a name alone for an upstream without a preset."""
    provider, _, name = (model or VENDORS[api]).rpartition("/")
    return Destination(api, issuer, name, profile_for(provider or None, name, ProfileConfig(**overrides)))


def write(caller, body, upstream, model=None, **options):
    return write_request(read_request(caller, envelope(body)), destination(upstream, model, **options))


def translate(*arguments, **options):
    """What the upstream is sent, and what is listed as dropped."""
    written = write(*arguments, **options)
    return json.loads(written.body), written.dropped


def sent(*arguments, **options):
    return translate(*arguments, **options)[0]


def refusal(*arguments, **options):
    with pytest.raises(UnsupportedError) as caught:
        write(*arguments, **options)
    assert caught.value.status == 400
    return caught.value


def turns_of(body):
    return body.get("messages") or body["input"]


def answer_of(reply, written):
    """What the caller gets for the upstream's reply to a written request."""
    return json.loads(translate_reply(json.dumps(reply).encode(), written.terms("ab12", 7)).body)


def gist(api, body):
    """Who said what, without the spaces that joining adds, and the tools."""
    request = read_request(api, envelope(body))
    words = []
    for turn in request.turns:
        role = turn.role.replace("developer", "system")
        for block in turn.blocks:
            words += [(role, word) for word in _words(block)]
    return words, {_full_name(each): each.description for each in request.tools}


def _full_name(named):
    return f"{named.namespace}__{named.name}" if named.namespace else named.name


def _words(block):
    if isinstance(block, ToolCall):
        return [(_full_name(block), json.loads(block.arguments or "{}"))]
    if isinstance(block, ToolResult):
        return ["result:", *(word for part in block.content for word in _words(part))]
    if isinstance(block, Reasoning):
        return []
    return block.text.split() if isinstance(block, Text) else [block.url or block.data]
