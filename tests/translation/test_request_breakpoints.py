"""Anthropic's cache marks: the caller's own, and those that the gateway places."""

import json

import pytest

from tests.translation.request_support import (
    MARK,
    ask,
    assistant,
    calls,
    envelope,
    results,
    said,
    sent,
    text,
    tool,
    user,
)
from warmgate.core.envelope import Envelope
from warmgate.dialects.translation.requests import with_cache_breakpoints

TALK = (user("One"), assistant("1"), user("Two"), assistant("2"), user("Three"))
ALL_FOUR = {"tools.1", "system.0", "messages.2.content.0", "messages.4.content.0"}


def marks(value, path=""):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    found = {path[1:]} if isinstance(value, dict) and "cache_control" in value else set()
    return found.union(*(marks(child, f"{path}.{name}") for name, child in children))


def marked(body):
    changed = with_cache_breakpoints(envelope(body))
    return changed and marks(json.loads(changed))


def test_four_marks_cover_the_stable_prefix():
    tools = [tool("messages", name) for name in "ab"]
    assert marked(ask("messages", *TALK, system="Be brief.", tools=tools)) == ALL_FOUR


def test_a_translated_request_gets_them_only_by_the_option():
    body = ask("chat", said("system", "Be brief."), *TALK, tools=[tool("chat", name) for name in "ab"])
    assert marks(sent("chat", body, "messages")) == set()
    assert marks(sent("chat", body, "messages", cache_breakpoints=True)) == ALL_FOUR
    assert marks(sent("chat", body, "responses", cache_breakpoints=True)) == set()


def test_a_first_message_gets_none():
    assert marked(ask("messages")) is None
    assert marked(ask("messages", system="Be brief.")) == {"system.0"}


@pytest.mark.parametrize("own", [{"cache_control": MARK}, {"system": [text("Hi", cache_control=MARK)]}])
def test_a_caller_s_marks_are_left_alone(own):
    assert marked(ask("messages", *TALK, **own)) is None


def test_text_that_speaks_of_marks_is_no_mark():
    assert marked(ask("messages", system=json.dumps({"cache_control": MARK}))) == {"system.0"}


def test_what_cannot_bear_a_mark_is_passed_over():
    tools = [tool("messages", "a"), tool("messages", "b", defer_loading=True)]
    assert marked(ask("messages", tools=tools, system=[text("Hi"), text(" ")])) == {"tools.0", "system.0"}


def test_all_else_keeps_its_bytes():
    untouched = b'{"role": "user", "content": "caf\\u00e9", "new": 1.50}'
    body = b'{"system":"Hi","messages":[%b],"invented":1e2}' % untouched
    changed = with_cache_breakpoints(Envelope(body))
    assert changed.endswith(b'"messages":[%b],"invented":1e2}' % untouched)


@pytest.mark.parametrize("odd", [5, None, {}, [5, None], [{"role": "user", "content": [[]]}, []]])
def test_a_malformed_body_is_left_for_the_upstream_to_refuse(odd):
    assert marked({"messages": odd, "system": odd}) is None


def test_a_chat_caller_s_marks_reach_the_places_where_anthropic_takes_them():
    (made,) = calls("chat", ("a", "weather", "{}"))
    body = ask(
        "chat",
        said("system", "Be brief.") | {"cache_control": MARK},
        user(text("Hi", cache_control=MARK), text("there")),
        made | {"cache_control": MARK},
        *results("chat", ("a", [text("cold", cache_control=MARK)])),
        tools=[tool("chat")],
    )
    expected = {"system.0", *(f"messages.{at}.content.0" for at in range(3))}
    assert marks(sent("chat", body, "messages", cache_breakpoints=True)) == expected
