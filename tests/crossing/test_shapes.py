"""The cache serves a stream from a plain answer, and the reverse."""

import pytest

from tests.crossing.scripts import model, replying, send, streaming
from tests.support import samples
from tests.support.calling import HIT, MISS, bearer, bypass
from tests.translation.reply_readers import gist
from tests.translation.reply_support import APIS, DONE, chunk, parsed

RESHAPED = "x-warmgate-reshaped"
COUNTED = {"stream": True, "stream_options": {"include_usage": True}}
USAGE = {"prompt_tokens": 9, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 4}}
THOUGHTFUL = [
    chunk(role="assistant", reasoning_content="Hm"),
    chunk(content="Hi"),
    chunk("stop"),
    samples.event({"object": "chat.completion.chunk", "choices": [], "usage": USAGE}),
    DONE,
]


def chat(gateway, **fields):
    return send(gateway, "chat", "chat", **fields)


@pytest.mark.parametrize("api", APIS)
def test_a_stream_with_reasoning_serves_streams_and_plain_calls_alike(sdks, upstream, api):
    streamed = [gist(api, sdks.stream(api, b"".join(THOUGHTFUL), "chat")) for _ in range(2)]
    assert (streamed[0].reasoning, streamed[0].usage) == ("Hm", (9, 4, 5))
    assert streamed == [gist(api, sdks.body(api, b"unused", model="chat"))] * 2
    assert upstream.calls == 1


@pytest.mark.parametrize("words", ["Hi", "Long " * 20_000], ids=["short", "long"])
def test_a_plain_answer_serves_streams_with_and_without_usage(gateway, upstream, words):
    upstream.script = replying(samples.completion(words) | {"usage": USAGE})
    chat(gateway, stream=False)
    for fields, closing_chunks in (({"stream": True}, 0), (COUNTED, 1)) * 2:
        reply = chat(gateway, **fields)
        assert (reply.cache, reply.headers[RESHAPED], reply.body[-len(DONE) :]) == (HIT, "from-plain", DONE)
        assert reply.headers["content-type"].startswith("text/event-stream")
        choices = [each["choices"] for each in parsed(reply.body)]
        assert "".join(each[0]["delta"].get("content") or "" for each in choices if each) == words
        assert choices.count([]) == closing_chunks
    assert (chat(gateway).cache, chat(gateway).headers[RESHAPED]) == (HIT, None)


def test_what_would_have_to_be_invented_or_lost_goes_upstream(gateway, upstream):
    chat(gateway, stream=True)  # which reports no usage
    assert [chat(gateway, **COUNTED).cache, chat(gateway).cache] == [MISS, MISS]
    assert chat(gateway, stream=True, stream_options={"invented": True}).cache == MISS
    upstream.script = replying({"error": {"message": "No such model"}}, 404)
    assert [chat(gateway, user="u", stream=stream).cache for stream in (False, True)] == [MISS, MISS]


def test_other_tenants_and_other_questions_miss(start, upstream):
    gateway = start(keys=[{"key": name, "tenant": name} for name in "ab"])
    chat(gateway, headers=bearer("a"), invented=2048)
    assert chat(gateway, headers=bearer("b"), invented=2048, stream=True).cache == MISS
    assert chat(gateway, headers=bearer("a"), invented=8192, stream=True).cache == MISS
    assert (
        chat(gateway, headers=bearer("a"), invented=2048, stream=True, cache={"namespace": "n"}).cache == MISS
    )


@pytest.mark.parametrize(
    ("control", "expected"),
    [
        ("only-if-cached", HIT),
        ("max-age=60", HIT),
        ("max-age=5", MISS),
        ("no-cache", bypass("no-cache")),
        ("no-store", bypass("no-store")),
    ],
)
def test_the_callers_controls_apply(gateway, control, expected):
    chat(gateway)
    gateway.advance(10)
    reply = chat(gateway, stream=True, headers={"cache-control": control})
    assert (reply.cache, reply.headers["age"]) == (expected, "10" if expected == HIT else None)


def test_a_reshaped_answer_ends_with_its_source(start):
    gateway = start(models={"chat": model("chat", cache={"ttl": 60, "stale_while_revalidate": 600})})
    for user, end in (
        ("purged", lambda hit: gateway.admin("purge", {"key": hit.headers["x-warmgate-cache-key"]})),
        ("expired", lambda _: gateway.advance(61)),
    ):
        chat(gateway, user=user)
        hits = [chat(gateway, user=user, stream=True) for _ in range(3)]
        assert {hit.cache for hit in hits} == {HIT}
        end(hits[0])
        assert chat(gateway, user=user, stream=True).cache == MISS


def test_an_answer_on_disk_is_reshaped(start, upstream):
    upstream.script = streaming(*THOUGHTFUL)
    gateway = start()
    chat(gateway, **COUNTED)
    gateway.stop()
    reply = chat(start())
    assert (reply.cache, reply.headers[RESHAPED], reply.json["usage"]) == (HIT, "from-stream", USAGE)


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_a_translated_stream_without_usage_is_not_reshaped(gateway, upstream, api):
    upstream.script = streaming(chunk(content="Hi"), chunk("stop"), DONE)
    assert [send(gateway, api, "chat", stream=True).cache for _ in range(2)] == [MISS, HIT]
    upstream.script = samples.answer
    assert send(gateway, api, "chat").cache == MISS
