"""What a caller gets from an upstream of which nothing is known but its API."""

import pytest

from tests.crossing.scripts import DROPPED, replying, send
from tests.support.calling import HIT
from tests.translation.reply_support import completion
from tests.translation.request_support import ask, sent


def test_a_messages_caller_sees_reasoning_unless_it_is_disabled(gateway, upstream):
    upstream.script = replying(completion(content="Hi", reasoning_content="Hm"))
    shown = send(gateway, "messages", "chat")
    assert (shown.json["content"][0]["thinking"], shown.headers[DROPPED]) == ("Hm", None)
    for _ in range(2):
        hidden = send(gateway, "messages", "chat", thinking={"type": "disabled"})
        assert [block["type"] for block in hidden.json["content"]] == ["text"]
        assert "reasoning" in hidden.headers[DROPPED].split(", ")
    assert hidden.cache == HIT


@pytest.mark.parametrize(
    ("name", "switches"),
    [
        ("deepseek/deepseek-chat", {"thinking"}),
        ("deepseek/deepseek-reasoner", set()),
        ("vllm/Qwen3-32B", {"chat_template_kwargs"}),
        ("vllm/Qwen3-4B-Thinking-2507", set()),
    ],
)
def test_absent_thinking_switches_off_only_a_model_that_can_do_without(name, switches):
    assert sent("messages", ask("messages"), "chat", name).keys() - {"model", "messages"} == switches
