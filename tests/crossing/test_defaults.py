"""What a caller gets from an upstream of which nothing is known but its API."""

import pytest

from tests.crossing.scripts import DROPPED, replying, send
from tests.support.calling import HIT
from tests.translation.reply_support import completion
from tests.translation.request_support import (
    PDF,
    ask,
    assistant,
    formatted,
    image,
    pdf,
    refusal,
    sent,
    translate,
    user,
)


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


def test_effort_reaches_an_unknown_model_in_the_words_of_its_api(gateway, upstream):
    send(gateway, "responses", "chat", reasoning={"effort": "high"})
    send(gateway, "chat", "responses", reasoning_effort="low")
    send(gateway, "chat", "messages", reasoning_effort="low")
    chat, responses, messages = (turn.json for turn in upstream.turns)
    assert (chat["reasoning_effort"], responses["reasoning"]) == ("high", {"effort": "low"})
    assert messages["thinking"] == {"type": "enabled", "budget_tokens": 2048}


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_no_effort_is_sent_unasked_or_against_the_profile(api):
    bodies = [
        sent("messages", ask("messages"), api, "mine"),
        sent("messages", ask("messages", thinking={"type": "disabled"}), api, "mine"),
        sent("messages", ask("messages", thinking={"type": "adaptive"}), api, "mine", efforts=()),
        sent("messages", ask("messages", thinking={"type": "adaptive"}), api, "gpt-4o"),
    ]
    assert [body.keys() & {"reasoning", "reasoning_effort"} for body in bodies] == [set()] * 4


def test_another_model_under_anthropics_preset_gets_sampling_and_thinking():
    request = ask("chat", temperature=0, top_p=0.5, reasoning_effort="low")
    body = sent("chat", request, "messages", "anthropic/glm-5")
    assert (body["temperature"], body["top_p"], body["thinking"]["type"]) == (0, 0.5, "enabled")
    assert "temperature" not in sent("chat", request, "messages", "anthropic/us.anthropic.claude-opus-5")


def test_a_format_that_becomes_a_tool_is_listed_under_its_own_name():
    request = ask("responses", **formatted("responses", strict=True))
    assert translate("responses", request, "chat", "mine", json_schema=False)[1] == ("text.format.strict",)


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_a_pdf_reaches_an_api_that_defines_files(gateway, upstream, api):
    assert send(gateway, "chat", api, user(pdf("chat"))).status == 200
    assert PDF.encode() in upstream.turns[0].body


@pytest.mark.parametrize(
    ("key", "cure", "body"),
    [
        ("files", True, ask("messages", user(pdf("messages")))),
        ("image_urls", True, ask("messages", user(image("messages", "https://example.com/a.png")))),
        ("prefill", "plain", ask("messages", user("Hi"), assistant("Well"))),
        ("max_stops", 9, ask("messages", stop_sequences=list("abcdef"))),
        ("pass_fields", ("min_p",), ask("messages", min_p=0.1)),
    ],
)
def test_a_refusal_names_the_key_that_ends_it(key, cure, body):
    assert f"set `{key}`" in refusal("messages", body, "chat", "gemini/mine").message
    assert sent("messages", body, "chat", "gemini/mine", **{key: cure})["model"] == "mine"
