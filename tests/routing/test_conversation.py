"""Reading a request of any API for routing."""

import json
import random

import pytest

from warmgate.core.envelope import MAX_OBJECTS, Envelope
from warmgate.dialects.conversation import MAX_TEXT, Conversation

BASE64 = "iVBORw0KGgo/+" * 10_000
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BASE64}}
LINKED = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{BASE64}"}}
SHOWN = {"type": "input_image", "image_url": f"data:image/png;base64,{BASE64}"}
REPLY = {"role": "assistant", "content": "Sure."}


def read(session=None, escaped=False, indent=None, **body):
    return Conversation(Envelope(json.dumps(body, ensure_ascii=escaped, indent=indent).encode()), session)


def user(content):
    return {"role": "user", "content": content}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def result(content):
    return {"type": "tool_result", "tool_use_id": "t", "content": content}


@pytest.mark.parametrize(
    "body",
    [
        {"messages": [user("old"), REPLY, user("你好"), REPLY, {"role": "tool", "content": "42"}]},
        {"messages": [user([text("你好"), PICTURE]), REPLY, user([result([text("42")])])]},
        {"messages": [user("old"), REPLY, user([result("42"), text("你好")])]},
        {"messages": [user([text("<system-reminder>A note</system-reminder>"), text("你好")])]},
        {"input": "你好"},
        {"input": ["你好"]},
        {
            "input": [
                user([{"type": "input_text", "text": "你好"}]),
                {"type": "function_call_output", "output": "4"},
            ]
        },
    ],
)
def test_the_last_text_is_what_a_person_wrote(body):
    assert read(**body).last_user_text == read(escaped=True, indent=2, **body).last_user_text == "你好"


@pytest.mark.parametrize("shift", range(6))
def test_a_long_text_keeps_its_ends_and_whole_words(shift):
    kept = read(input="first" + " " * shift + " start" * 50_000 + " " * shift + " last").last_user_text
    assert MAX_TEXT - 100 < len(kept) <= MAX_TEXT
    assert set(kept.split()) == {"first", "start", "last"}


@pytest.mark.parametrize(
    "body",
    [
        {"messages": [user([LINKED]), REPLY, user("And?")]},
        {"messages": [user([PICTURE])]},
        {"messages": [user([result([PICTURE])])]},
        {"input": [user([SHOWN])]},
        {"input": [{"type": "function_call_output", "output": [SHOWN]}]},
        {"input": [{"type": "computer_call_output", "output": {**SHOWN, "type": "computer_screenshot"}}]},
    ],
)
def test_images_are_seen_and_are_not_text(body):
    assert read(**body).has_images
    assert read(**body).tokens < 10


def test_talk_of_images_is_not_an_image():
    call = {"role": "assistant", "content": [{"type": "tool_use", "input": {"type": "image"}}]}
    assert not read(messages=[user('{"type": "image"}'), call]).has_images


def test_tools_count_only_if_some_are_offered():
    assert read(tools=[{"name": "f"}]).has_tools
    assert read(functions=[{"name": "f"}]).has_tools
    assert not any(read(**body).has_tools for body in ({}, {"tools": []}, {"tools": None}))


@pytest.mark.parametrize(
    "place",
    [
        lambda words: {"messages": [user(words)]},
        lambda words: {"system": [text(words)]},
        lambda words: {"instructions": words},
        lambda words: {"tools": [{"description": words}]},
        lambda words: {"messages": [user([result(words)])]},
        lambda words: {
            "messages": [{"role": "assistant", "tool_calls": [{"function": {"arguments": words}}]}]
        },
        lambda words: {"messages": [user([{"type": "document", "source": {"type": "text", "data": words}}])]},
        lambda words: {"input": [{"type": "function_call_output", "output": words}]},
        lambda words: {"input": [words[:500], words[500:]]},
    ],
)
def test_all_of_the_prompts_text_is_counted_however_it_is_written(place):
    assert 1000 <= read(**place('a "b"\n\\u' * 500)).tokens < 1020
    chinese = place("缓存网关" * 250)
    assert 750 <= read(**chinese).tokens == read(escaped=True, **chinese).tokens < 770


def test_token_ids_are_counted():
    assert read(input=[[10_000] * 30, [7] * 12]).tokens == 42
    assert read(input=[]).tokens == 0


def test_identity_lasts_through_a_conversation():
    marked = user([text("你好", cache_control={"type": "ephemeral"})])
    turns = [
        read(messages=[{"role": "system", "content": "It is 9:00"}, user("你好")]),
        read(messages=[{"role": "system", "content": "It is 9:05"}, user("你好"), REPLY, user("More")]),
        read(messages=[marked], system="Other", escaped=True),
        read(messages=[REPLY, user([text("你好")]), REPLY, marked]),
        read(input="你好"),
        read(input=[user("你好"), {"type": "function_call"}, user("More")]),
    ]
    (identity,) = {turn.identity() for turn in turns}
    assert len(identity) == 16


def test_other_openings_have_other_identities():
    openings = [
        [user("a")],
        [user("a"), user("b")],
        [user("ab")],
        [user([text("a"), PICTURE])],
        [user([text("a"), LINKED])],
    ]
    assert len({read(messages=opening).identity() for opening in openings}) == len(openings)


def test_a_session_decides_the_identity():
    assert read(b"s", input="a").identity() == read(b"s", input="b").identity()
    assert read(b"s", input="a").identity() != read(b"t", input="a").identity()
    assert (
        read(conversation="c", input="a").identity() == read(conversation={"id": "c"}, input="b").identity()
    )


def test_a_history_past_the_limit_is_judged_by_its_size():
    conversation = read(messages=[user("hi")] * (MAX_OBJECTS + 1))
    assert conversation.last_user_text == ""
    assert conversation.tokens > MAX_OBJECTS


def odd_value(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice([None, True, 7, 1e300, "", "user", "text", "image", '中"\\', "😀"])
    if rng.random() < 0.4:
        return [odd_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    names = rng.sample(["role", "type", "content", "text", "source", "output", "data", "id"], 2)
    return {"role": "user", "type": "text"} | {name: odd_value(rng, depth - 1) for name in names}


def test_odd_shapes_never_raise():
    rng = random.Random(4)
    for _ in range(3000):
        names = rng.sample(["messages", "input", "system", "tools", "conversation"], 2)
        conversation = read(escaped=rng.random() < 0.5, **{name: odd_value(rng, 5) for name in names})
        assert len(conversation.last_user_text) <= MAX_TEXT
        assert conversation.tokens >= 0
        assert {conversation.has_images, conversation.may_have_earlier_turn} <= {True, False}
        assert len(conversation.identity()) == len(conversation.branch) == 16
