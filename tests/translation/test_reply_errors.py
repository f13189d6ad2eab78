"""Upstreams' errors in the caller's API."""

import json

import pytest

from tests.translation.reply_support import DIRECTIONS, completion, plain, terms
from warmgate.core.errors import ApiError
from warmgate.dialects.dialect import Verdict
from warmgate.dialects.translation.replies import translate_error, translate_reply
from warmgate.dialects.translation.replies.apis import APIS

TOO_LONG = "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens."


def restate(status, report, caller):
    body = report if isinstance(report, bytes) else json.dumps(report).encode()
    status, body = translate_error(status, body, terms("chat", caller))
    return status, json.loads(body)["error"]


@pytest.mark.parametrize(
    ("status", "fields"),
    [
        (400, {"message": TOO_LONG}),
        (400, {"message": "Too much.", "code": "context_length_exceeded"}),
        (413, {"message": "prompt is too long: 9000 tokens > 8192 maximum"}),
        (500, {"message": "the request exceeds the available context size"}),
    ],
)
def test_coding_agents_recognise_an_overflow(status, fields):
    new_status, error = restate(status, {"error": fields}, "messages")
    assert (new_status, error["type"]) == (400, "invalid_request_error")
    assert error["message"].startswith("prompt is too long")
    assert error["message"].endswith(fields["message"])
    _, error = restate(status, {"error": fields}, "responses")
    assert (error["code"], error["message"]) == ("context_length_exceeded", fields["message"])


def test_claude_code_is_given_the_sizes():
    _, error = restate(400, {"object": "error", "message": TOO_LONG}, "messages")
    assert error["message"].startswith("prompt is too long: 9000 tokens > 8192 maximum")


@pytest.mark.parametrize(
    ("status", "message", "caller", "expected"),
    [
        (529, "Overloaded", "chat", (503, "server_error")),
        (503, "The model is overloaded.", "messages", (529, "overloaded_error")),
        (503, "Loading", "messages", (503, "api_error")),
        (524, "Timeout", "messages", (504, "timeout_error")),
        (429, "Please reduce the length of the messages", "messages", (429, "rate_limit_error")),
        (302, "Moved", "responses", (502, "server_error")),
    ],
)
def test_statuses_are_those_that_the_caller_knows(status, message, caller, expected):
    new_status, error = restate(status, {"error": {"message": message}}, caller)
    assert (new_status, error["type"], error["message"]) == (*expected, message)


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (b"<html><style>b {}</style><h1>Bad\n Gateway</h1> &amp; more</html>", "Bad Gateway & more"),
        (b"", "The upstream failed with status 502 and gave no reason."),
        (b"\xff no", "\ufffd no"),
        (b"[" * 100_000, "[" * 1000),
        ({"error": "模型不存在"}, "模型不存在"),
        ([{"error": {"code": 502, "message": "In a list"}}], "In a list"),
        ({"detail": [{"msg": "Field required"}]}, '[{"msg":"Field required"}]'),
    ],
    ids=range(7),
)
def test_any_body_gives_a_message(report, message):
    assert restate(502, report, "messages") == (502, {"type": "api_error", "message": message})


@pytest.mark.parametrize(("upstream", "caller"), DIRECTIONS)
def test_an_error_inside_a_200_is_the_callers_error(upstream, caller):
    body, translated = plain(
        {"error": {"type": "rate_limit_error", "message": "Slow down"}}, upstream, caller
    )
    assert (body["error"]["message"], translated.status, translated.is_faithful) == ("Slow down", 429, False)
    assert APIS[caller].dialect.judge(translated.body).verdict is Verdict.FAILED


@pytest.mark.parametrize(("upstream", "caller"), DIRECTIONS)
@pytest.mark.parametrize("body", [b"", b"<html>", b"{}", b"null", b'{"model": 1}'])
def test_an_unreadable_200_is_a_502(upstream, caller, body):
    with pytest.raises(ApiError, match="cannot be translated") as raised:
        translate_reply(body, terms(upstream, caller))
    assert raised.value.status == 502


def test_an_unknown_ending_is_passed_on_but_is_not_faithful():
    body, translated = plain(completion("unheard_of", content="a"), "chat", "messages")
    assert (body["stop_reason"], translated.is_faithful) == ("end_turn", False)


@pytest.mark.parametrize(
    ("upstream", "reply", "cause"),
    [
        ("chat", completion("abort", content="Half an"), "abort"),
        ("chat", completion("insufficient_system_resource", content="Half an"), "insufficient_system"),
        ("messages", {"content": [], "stop_reason": "schema_enforcement_failed"}, "schema_enforcement"),
        ("responses", {"status": "cancelled", "output": []}, "cancelled"),
    ],
)
def test_an_answer_that_the_server_gave_up_is_an_error(upstream, reply, cause):
    body, translated = plain(reply, upstream, "chat" if upstream == "messages" else "messages")
    assert translated.status == 502
    assert cause in body["error"]["message"]


def test_a_page_with_an_endless_character_reference_gives_a_message():
    status, error = restate(502, b"<p>Bad gateway &#%b;</p>" % (b"1" * 5000), "messages")
    assert status == 502
    assert error["message"].startswith("Bad gateway")
