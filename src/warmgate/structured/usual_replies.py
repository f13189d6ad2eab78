"""The answer of a reply that holds nothing else, read in one pass. It takes a third of the general way."""

from typing import Literal

import msgspec
from msgspec import Struct

from warmgate.core.config.schema import Api
from warmgate.dialects.dialect import UNREADABLE


class _Message(Struct, gc=False):
    content: str
    refusal: None = None
    tool_calls: tuple[()] | None = None
    function_call: None = None


class _Choice(Struct, gc=False):
    message: _Message
    finish_reason: Literal["stop"]


class _Completion(Struct, gc=False):
    choices: tuple[_Choice]
    error: None = None


class _Text(Struct, gc=False):
    type: Literal["text", "output_text"]
    text: str


class _AnthropicMessage(Struct, gc=False):
    content: tuple[_Text]
    stop_reason: Literal["end_turn"]
    error: None = None


class _Item(Struct, gc=False):
    type: Literal["message"]
    content: tuple[_Text]


class _Response(Struct, gc=False):
    output: tuple[_Item]
    status: Literal["completed"]
    error: None = None
    incomplete_details: None = None


_completion = msgspec.json.Decoder(_Completion).decode
_message = msgspec.json.Decoder(_AnthropicMessage).decode
_response = msgspec.json.Decoder(_Response).decode


def usual_answer(api: Api, body: bytes) -> str | None:
    try:
        if api == "chat":
            return _completion(body).choices[0].message.content
        return (_message(body) if api == "messages" else _response(body).output[0]).content[0].text
    except UNREADABLE:
        return None
