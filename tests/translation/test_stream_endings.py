"""How a translated stream begins, flows, ends and fails."""

import json

import pytest

from tests.translation.reply_support import (
    DIRECTIONS,
    DONE,
    calling,
    chunk,
    event,
    parsed,
    streamed,
    terms,
    texts,
)
from warmgate.core.errors import ApiError
from warmgate.core.units import MB
from warmgate.dialects.dialect import Verdict
from warmgate.dialects.translation.replies import StreamTranslator, sequence
from warmgate.dialects.translation.replies.apis import APIS

every_direction = pytest.mark.parametrize(("upstream", "caller"), DIRECTIONS)


def watched(caller, sent):
    tracker = APIS[caller].dialect.tracker()
    tracker.read(sent)
    return tracker


@every_direction
def test_only_preamble_precedes_content_and_each_piece_is_sent_as_it_comes(upstream, caller):
    before, pieces, after = texts(upstream, "one", "two", "three")
    translator = StreamTranslator(terms(upstream, caller))
    assert not watched(caller, b"".join(map(translator.feed, before))).has_content
    for piece, text in zip(pieces, (b'"one"', b'"two"', b'"three"'), strict=True):
        assert text in translator.feed(piece)
    assert translator.output is None
    assert watched(caller, b"".join(map(translator.feed, after))).ended
    assert (translator.output is not None) == (caller == "responses")
    assert translator.finish(True) == b""
    assert translator.is_faithful


@every_direction
def test_every_byte_may_come_alone_and_an_event_may_be_large(upstream, caller):
    before, (small, large), after = texts(upstream, "你好🙂", "x" * MB)
    sent, translator = streamed(
        [*before, *(bytes([each]) for each in small), large, *after], upstream, caller
    )
    assert "你好🙂".encode() in sent
    assert b"x" * MB in sent
    assert translator.is_faithful


@every_direction
@pytest.mark.parametrize("closed_cleanly", [True, False])
def test_a_cut_stream_gets_no_closing_event(upstream, caller, closed_cleanly):
    before, pieces, _ = texts(upstream, *["word "] * 60)
    sent, translator = streamed([*before, *pieces[:40], pieces[40][:-9]], upstream, caller, closed_cleanly)
    assert sent.count(b"word ") == 40
    assert watched(caller, sent).verdict(True, False) is Verdict.CUT
    assert (translator.is_faithful, translator.output) == (False, None)


@every_direction
@pytest.mark.parametrize("count", [0, 2])
@pytest.mark.parametrize(
    "failure",
    [event("error", error={"message": "It broke"}), b"event: error\ndata: It broke\n\n"],
)
def test_an_error_becomes_the_callers_and_ends_the_stream(upstream, caller, count, failure):
    before, pieces, after = texts(upstream, "a", "b", "never")
    chunks = [b"".join([*before, *pieces[:count], failure, pieces[2]]), *after]
    sent, translator = streamed(chunks, upstream, caller)
    tracker = watched(caller, sent)
    assert (tracker.failed, tracker.ended, tracker.has_content) == (True, False, count > 0)
    assert b"It broke" in sent
    assert b"never" not in sent
    assert not translator.is_faithful


def test_codex_finds_an_overflow_in_response_failed():
    failure = event("error", error={"type": "invalid_request_error", "message": "prompt is too long: 9 > 8"})
    last = parsed(streamed([failure], "messages", "responses")[0])[-1]
    assert (last["type"], last["response"]["error"]["code"]) == ("response.failed", "context_length_exceeded")


@pytest.mark.parametrize(
    ("ending", "options", "verdict", "is_faithful"),
    [
        ([chunk("stop"), DONE], {}, Verdict.GOOD, True),
        ([chunk("stop"), DONE.rstrip()], {}, Verdict.GOOD, True),
        ([chunk("stop"), DONE], {"closed_cleanly": False}, Verdict.GOOD, False),
        ([chunk("stop")], {}, Verdict.GOOD, False),
        ([chunk("stop")], {"closing_event_optional": True}, Verdict.GOOD, True),
        ([chunk("stop")], {"closed_cleanly": False}, Verdict.CUT, False),
        ([chunk("stop", {"object": "chat.completion.done"})], {}, Verdict.GOOD, True),
        ([DONE], {}, Verdict.GOOD, False),
        ([chunk("insufficient_system_resource"), DONE], {}, Verdict.FAILED, False),
        ([chunk("unheard_of"), DONE], {}, Verdict.GOOD, False),
        ([chunk("content_filter"), DONE], {}, Verdict.GOOD, False),
        ([chunk("error"), DONE], {}, Verdict.FAILED, False),
        ([chunk("stop"), chunk(top={"error": "late"}), DONE], {}, Verdict.FAILED, False),
        ([chunk("stop"), DONE, chunk(top={"error": "later"})], {}, Verdict.GOOD, False),
    ],
)
def test_the_upstreams_own_rule_decides_what_is_faithful(ending, options, verdict, is_faithful):
    sent, translator = streamed([chunk(content="hi"), *ending], "chat", "messages", **options)
    assert watched("messages", sent).verdict(True, False) is verdict
    assert translator.is_faithful == is_faithful


@pytest.mark.parametrize("include_usage", [True, False])
def test_a_usage_chunk_comes_only_when_asked_for(include_usage):
    chunks = [each for group in texts("messages", "a") for each in group]
    events = parsed(streamed(chunks, "messages", "chat", include_usage=include_usage)[0])
    assert [each for each in events if "usage" in each or not each["choices"]] == events[-1:] * include_usage


def test_items_that_were_never_streamed_are_taken_from_the_closing_event():
    before, pieces, after = texts("responses", "once")
    ending = parsed(after[-1])[0]["response"]
    ending["output"].append({"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"})
    for streamed_so_far in ([], before + pieces, before + pieces + after[:1]):
        chunks = [*streamed_so_far, event("response.completed", response=ending)]
        sent, translator = streamed(chunks, "responses", "messages")
        assert (sent.count(b'"once"'), sent.count(b'"name":"f"'), translator.is_faithful) == (1, 1, True)


@every_direction
def test_an_unreadable_event_is_an_error_and_an_unknown_one_is_not(upstream, caller):
    before, pieces, after = texts(upstream, "a", "b")
    assert streamed([*before, event("news", what=[1]), *pieces, *after], upstream, caller)[1].is_faithful
    translator = StreamTranslator(terms(upstream, caller))
    with pytest.raises(ApiError, match="cannot be translated") as raised:
        translator.feed(b"".join([*before, pieces[0], b"data: {oops\n\n"]))
    assert raised.value.status == 502
    assert translator.feed(b"".join(after)) + translator.finish(True) == b""
    assert not translator.is_faithful


@pytest.mark.parametrize("broken", [rb"\ud83d", b"\xff"])
def test_broken_characters_are_replaced_and_reported(broken):
    damaged = chunk(content="🙂 \\ud83d ?").replace(b"?", broken)
    _, translator = streamed([chunk(content="a"), damaged, chunk("stop"), DONE], "chat", "responses")
    assert json.loads(translator.output)[0]["content"][0]["text"] == "a🙂 \\ud83d \ufffd"
    assert (translator.dropped, translator.is_faithful) == (("broken_characters",), False)


def test_no_depth_of_nesting_gives_a_traceback():
    outcomes = set()
    for depth in (*range(1, 1100, 3), 100_000):
        nested = chunk(reasoning_details=[{"data": "?"}]).replace(b'"?"', b"[" * depth + b"]" * depth)
        try:
            outcomes.add(bool(streamed([nested, chunk("stop"), DONE], "chat", "messages")[0]))
        except ApiError as error:
            outcomes.add(error.status)
    assert outcomes == {True, 502}


@pytest.mark.parametrize(
    ("upstream", "piece"),
    [
        ("chat", lambda _: chunk(content="x" * 100)),
        ("chat", lambda _: chunk(reasoning_details=[{}])),
        ("chat", lambda n: calling(n, f"c{n}", "f")),
        ("chat", lambda _: calling(arguments="no name yet")),
        ("chat", lambda _: chunk(annotations=[{"url": "https://a.example"}])),
        ("messages", lambda n: event("content_block_start", index=n, content_block={"type": "odd"})),
        ("responses", lambda n: event("response.output_item.added", output_index=n, item={})),
    ],
)
def test_an_endless_stream_meets_a_limit(monkeypatch, upstream, piece):
    monkeypatch.setattr(sequence, "MAX_ANSWER_BYTES", 50_000)
    with pytest.raises(ApiError, match="answer needs over"):
        streamed(map(piece, range(2000)), upstream, "messages" if upstream == "chat" else "chat")
