"""Reading text and calls from an answer, however it is split into tokens."""

import json
import random
from itertools import pairwise

import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from warmgate.engines.calls import AnswerReader
from warmgate.engines.chat_reply import ChatReply, Finish
from warmgate.engines.chat_request import read_chat_request

REQUEST = read_chat_request(b'{"model": "m", "messages": [{"role": "user", "content": "Hi"}]}')
TWO_CALLS = 'CALL_TOOL a {"q": "CALL_TOOL b {}"}\nCALL_TOOL 查询 {"城市": "北京"}'
BOTH = [("a", '{"q": "CALL_TOOL b {}"}'), ("查询", '{"城市": "北京"}')]


def pieces_of(tokens, stops=(), may_call=True, must_call=False):
    reader = AnswerReader(0, list(stops), may_call=may_call, must_call=must_call)
    pieces = []
    for number, token in enumerate(tokens, 1):
        pieces += reader.feed(token, last=number == len(tokens))
        if reader.stopped_by:
            break
    return [*pieces, Finish(0, "stop", 1, 1)]


def whole(pieces):
    return openai.types.chat.ChatCompletion.model_validate_json(ChatReply(REQUEST).whole(pieces))


def streamed(pieces):
    reply, state = ChatReply(REQUEST), ChatCompletionStreamState()
    for event in b"".join(map(reply.events, pieces)).splitlines()[::2]:
        chunk = json.loads(event.removeprefix(b"data: "))
        state.handle_chunk(openai.types.chat.ChatCompletionChunk.model_validate(chunk))
    return state.get_final_completion()


@pytest.mark.parametrize("assemble", [whole, streamed])
@pytest.mark.parametrize(
    ("written", "options", "text", "calls"),
    [
        ("CALL me at six. \n", {}, "CALL me at six. \n", []),
        (TWO_CALLS, {}, "", BOTH),
        (f" {TWO_CALLS}", {}, "", BOTH),
        (f"One moment.\n\n{TWO_CALLS}", {}, "One moment.", BOTH),
        (TWO_CALLS, {"stops": ["\n", "}", "CALL"]}, "", BOTH),
        (f"One moment.\n{TWO_CALLS}", {"stops": [" mom"]}, "One", []),
        (f"One moment.\n{TWO_CALLS}", {"stops": [".."]}, "One moment.", BOTH),
        (TWO_CALLS, {"may_call": False}, TWO_CALLS, []),
        ("CALL_T", {"must_call": True}, "", []),
        ("CALL_TOOL a {}\nCALL_TOOL wea", {}, "", [("a", "{}")]),
        ('CALL_TOOL a {"q": ', {}, "", [("a", '{"q": ')]),
    ],
)
def test_any_split_gives_the_same_message(assemble, written, options, text, calls):
    dice = random.Random(written)
    for _ in range(10):
        cuts = sorted(dice.sample(range(len(written)), dice.randrange(len(written))))
        tokens = [written[start:end] for start, end in pairwise([0, *cuts, len(written)])]
        message = assemble(pieces_of(tokens, **options)).choices[0].message
        made = message.tool_calls or []
        assert (message.content or "") == text
        assert [(call.function.name, call.function.arguments) for call in made] == calls
        assert len({call.id for call in made}) == len(calls)
