"""From Chat to Chat, <think> tags are lifted only where the user has said so."""

import pytest

from tests.crossing.scripts import replying, send, streaming
from tests.support.calling import HIT
from tests.translation.reply_support import DONE, chunk, completion, parsed
from tests.translation.request_support import ask

WRITTEN = "<think>Hm</think>\n\nHi <think>"


@pytest.fixture
def settings(settings, upstream):
    lifting = {"upstream": "gpu", "profile": {"lifts_think_tags": True}}
    return settings | {
        "upstreams": {"gpu": {"provider": "vllm", "url": upstream.url}},
        "models": {"lifting": {"targets": [lifting]}, "preset": {"targets": [{"upstream": "gpu"}]}},
    }


def test_a_plain_answer_keeps_everything_else(gateway, upstream):
    upstream.script = replying(completion(content=WRITTEN, top={"invented": 1}))
    lifted = completion(content="Hi <think>", reasoning_content="Hm", top={"invented": 1})
    assert send(gateway, "chat", "lifting", invented=2).json == lifted
    assert upstream.turns[0].json == ask("chat", model="lifting", invented=2)
    assert send(gateway, "chat", "preset").json["choices"][0]["message"] == {"content": WRITTEN}


@pytest.mark.parametrize("ending", [DONE, DONE.rstrip()])
def test_a_stream_is_lifted_wherever_it_is_split(gateway, upstream, ending):
    whole = b"".join([*(chunk(content=letter) for letter in WRITTEN), chunk("stop"), ending])
    upstream.script = streaming(*(whole[at : at + 97] for at in range(0, len(whole), 97)))
    for _ in range(2):
        reply = send(gateway, "chat", "lifting", stream=True)
        deltas = [each["choices"][0]["delta"] for each in parsed(reply.body)]
        joined = [
            "".join(delta.get(name, "") for delta in deltas) for name in ("reasoning_content", "content")
        ]
        assert joined == ["Hm", "Hi <think>"]
    assert reply.cache == HIT
