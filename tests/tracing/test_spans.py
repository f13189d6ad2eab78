"""What a collector is told about calls."""

import gzip

import pytest

from tests.support import samples
from tests.support.calling import ADMIN, bearer, eventually
from tests.support.pools import failing, pool, taking
from tests.support.samples import ask

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def of_kind(spans, kind):
    return [span for span in spans if span.kind == getattr(span, f"SPAN_KIND_{kind}")]


def error_of(span):
    assert (span.status.code == span.status.STATUS_CODE_ERROR) == ("error.type" in attributes(span))
    return attributes(span).get("error.type")


@pytest.fixture
def pair(settings, new_upstream):
    first, second = new_upstream(), new_upstream()
    settings["upstreams"] = {
        "a": {"url": first.url},
        "b": {"url": second.url, "provider": "xai", "api_key": "k"},
    }
    settings["models"] = {"m": pool("ab", routing={"strategy": "priority"})}
    return first, second


def test_a_call_joins_its_callers_trace_and_its_upstream_joins_ours(traced, collector, upstream):
    gateway = traced()
    upstream.script = taking(gateway, 2)
    reply = gateway.post(ask(), headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
    spans = collector.spans_from(gateway)
    (server,), (attempt,) = of_kind(spans, "SERVER"), of_kind(spans, "CLIENT")
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    assert (server.name, server.parent_span_id.hex()) == ("POST /v1/chat/completions", PARENT)
    assert {span.parent_span_id for span in spans if span is not server} == {server.span_id}
    assert upstream.posts[0].headers["traceparent"] == f"00-{TRACE}-{attempt.span_id.hex()}-01"
    assert attributes(server)["warmgate.request_id"] == reply.headers["x-warmgate-request-id"]
    assert attempt.start_time_unix_nano == 1_800_000_000 * 10**9
    assert attempt.end_time_unix_nano == server.end_time_unix_nano == 1_800_000_002 * 10**9
    assert [span.name for span in of_kind(spans, "INTERNAL")] == ["cache"]


def test_each_attempt_is_a_span_and_tokens_are_counted_once(traced, collector, pair):
    usage = {"prompt_tokens": 30, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 20}}
    pair[0].script = failing(503)
    pair[1].script = lambda turn: turn.reply(samples.completion() | {"usage": usage})
    gateway = traced()
    assert gateway.post(ask()).status == 200
    spans = collector.spans_from(gateway)
    failed, answered = of_kind(spans, "CLIENT")
    assert [error_of(each) for each in (*of_kind(spans, "SERVER"), failed, answered)] == [None, "503", None]
    assert answered.name == "chat m"
    assert attributes(answered) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "x_ai",
        "gen_ai.request.model": "m",
        "gen_ai.usage.input_tokens": 30,
        "gen_ai.usage.output_tokens": 7,
        "gen_ai.usage.cache_read.input_tokens": 20,
        "http.response.status_code": 200,
        "warmgate.upstream": "b",
    }
    assert sum("gen_ai.usage.input_tokens" in attributes(span) for span in spans) == 1


def test_every_hit_has_a_trace_with_no_attempt(traced, collector):
    gateway = traced()
    for _ in range(5):
        gateway.post(ask())
    spans = collector.spans_from(gateway, 5)
    servers = of_kind(spans, "SERVER")
    assert [attributes(each)["warmgate.cache.outcome"] for each in servers] == ["miss"] + 4 * ["hit"]
    assert len({each.trace_id for each in servers}) == 5
    assert len(of_kind(spans, "CLIENT")) == 1


@pytest.mark.parametrize(
    ("path", "name"),
    [(samples.MESSAGES, "chat m"), (samples.RESPONSES, "chat m"), (samples.EMBEDDINGS, "embeddings m")],
)
def test_every_api_is_traced(traced, collector, path, name):
    gateway = traced()
    gateway.post(ask(input="Hello"), path)
    assert {f"POST {path}", name} < {span.name for span in collector.spans_from(gateway)}


def test_a_stream_that_breaks_off_is_an_error(traced, collector, upstream):
    gateway = traced()

    def break_off(turn):
        gateway.now += 3
        turn.stream(samples.ROLE, samples.word("Hal"))

    upstream.script = break_off
    assert gateway.post(ask(stream=True)).status == 200
    spans = collector.spans_from(gateway)
    (server,), (attempt,) = of_kind(spans, "SERVER"), of_kind(spans, "CLIENT")
    assert (error_of(server), error_of(attempt)) == ("broken_reply", "broken_reply")
    assert attributes(attempt)["gen_ai.response.time_to_first_chunk"] == 3


def test_a_dead_upstream_is_an_error_and_a_bad_request_is_not(traced, collector, dead_url):
    gateway = traced(upstreams={"main": {"url": dead_url}})
    assert [gateway.post(body).status for body in (ask(), ask(model="没有"))] == [502, 404]
    spans = collector.spans_from(gateway, 2)
    assert [error_of(each) for each in of_kind(spans, "SERVER")] == ["502", None]
    assert {error_of(each) for each in of_kind(spans, "CLIENT")} == {"no_reply"}


def test_an_attempt_whose_caller_left_is_no_error(traced, collector, upstream):
    gateway = traced()
    upstream.hold()
    reply = gateway.begin(ask())
    turn = upstream.next_turn()
    reply.close()
    assert turn.was_hung_up_on()
    (attempt,) = of_kind(collector.spans_from(gateway), "CLIENT")
    assert (error_of(attempt), attributes(attempt)["warmgate.abandoned"]) == (None, True)


def test_the_loser_of_a_hedge_is_no_error(traced, collector, pair, settings):
    settings["models"]["m"]["routing"]["hedge"] = True
    gateway = traced()
    pair[0].script = taking(gateway, 0.1)
    for number in range(40):
        gateway.post(ask(f"Question {number}"))
    pair[0].hold(is_alive=True)
    pair[1].script = taking(gateway, 0.1)
    reply = gateway.begin(ask())
    pair[0].next_turn()
    gateway.advance(1)
    assert reply.upstream == "b"
    lost, won = of_kind(collector.spans_from(gateway, 41), "CLIENT")[-2:]
    assert (error_of(lost), error_of(won)) == (None, None)
    assert ["warmgate.abandoned" in attributes(each) for each in (lost, won)] == [True, False]


def test_no_prompt_answer_or_key_is_sent(traced, collector, upstream):
    gateway = traced(keys=[{"key": "caller-secret-0123456789", "tenant": "研发"}])
    upstream.script = lambda turn: turn.reply(samples.completion("a secret answer"))
    gateway.post(ask("a secret question"), headers=bearer("caller-secret-0123456789"))
    (server,) = of_kind(collector.spans_from(gateway), "SERVER")
    assert attributes(server)["warmgate.tenant"] == "研发"
    assert b"secret" not in gzip.decompress(collector.turns[0].body)


def test_a_callers_decision_to_sample_is_followed(traced, collector):
    gateway = traced({"sample": 0})
    gateway.post(ask())
    gateway.post(ask(), headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
    assert {span.trace_id.hex() for span in collector.spans_from(gateway)} == {TRACE}
    gateway.reload(tracing={"endpoint": collector.endpoint})
    gateway.post(ask(), headers={"traceparent": f"00-{'1' * 32}-{PARENT}-00"})
    gateway.post(ask(), headers={"traceparent": "not one"})
    servers = of_kind(collector.spans_from(gateway, 2), "SERVER")
    assert [each.parent_span_id.hex() for each in servers] == [PARENT, ""]


def test_a_reload_turns_tracing_on_and_off(gateway, collector, upstream):
    gateway.post(ask("one"))
    gateway.reload(tracing={"endpoint": collector.endpoint})
    gateway.post(ask("two"))
    gateway.reload(tracing={})
    gateway.post(ask("three"))
    assert ["traceparent" in turn.headers for turn in upstream.posts] == [False, True, False]
    assert len(eventually(lambda: of_kind(collector.spans, "SERVER"))) == 1
    assert gateway.get("/admin/tracing", ADMIN).json == {"state": "off"}
