"""Each model call leaves one record, however it ends."""

import gzip
import json
import random
import socket
import threading

import pytest
import uvicorn

import warmgate
from tests.support import samples
from tests.support.calling import ADMIN, Caller, bearer, eventually
from tests.support.samples import CHAT, DONE, EMBEDDINGS, MESSAGES, RESPONSES, STOP, ask, event, word
from warmgate.core.records import Tokens

USAGE = {"prompt_tokens": 10, "completion_tokens": 3, "prompt_tokens_details": {"cached_tokens": 4}}
TOKENS, COST = Tokens(10, 4, 0, 3), 0.06 + 0.02 + 0.3
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}


def answering(text="Hi"):
    return lambda turn: turn.reply(samples.completion(text) | {"usage": USAGE})


def names(record):
    return [stage.name for stage in record.stages]


def test_a_miss_pays_and_each_kind_of_hit_saves(gateway, upstream, watch):
    upstream.hold()
    reply, turn = gateway.begin(ask()), upstream.next_turn()
    gateway.advance(2)
    answering()(turn)
    miss = watch.one()
    assert (miss.outcome, miss.status, miss.tokens, miss.cost) == ("miss", 200, TOKENS, pytest.approx(COST))
    assert (miss.model, miss.entry, miss.upstream, miss.api) == ("m", "m", "main", "chat")
    assert (miss.seconds, miss.own_seconds, names(miss)) == (2, 0, ["cache", "attempt"])
    assert miss.request_id == reply.headers["x-warmgate-request-id"]

    replies = [gateway.post(body) for body in (ask(), ask(), ask(stream=True))]  # keyed, by body, reshaped
    for hit, reply in zip(watch.take(3), replies, strict=True):
        assert (hit.outcome, hit.detail, hit.tokens, hit.cost) == ("hit", "exact", Tokens(), 0)
        assert (hit.request_id, hit.saved_seconds) == (reply.headers["x-warmgate-request-id"], 2)
        assert hit.saved_cost > 0
        assert hit.is_stream or (hit.saved_tokens, hit.saved_cost) == (13, pytest.approx(COST))


def test_folded_hits_add_up_to_the_same(gateway, upstream, watching):
    upstream.script = lambda turn: turn.reply(
        samples.completion() | {"usage": {"prompt_tokens": len(turn.body)}}
    )
    bodies = [ask("x" * size) for size in (1, 2, 4)]
    for body in bodies * 2:
        gateway.post(body)
    watch, asked = watching(gateway, wants_each=False), random.Random(1).choices(bodies, k=50)
    for body in asked:
        gateway.post(body)
    records, due = watch.take(50), sum(len(json.dumps(body, separators=(",", ":"))) for body in asked)
    assert len(records) < 50
    assert sum(each.saved_tokens * each.count for each in records) == due
    assert sum(each.saved_cost * each.count for each in records) == pytest.approx(due / 100)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", [MESSAGES, RESPONSES])
def test_usage_is_read_in_each_api(gateway, upstream, watch, path, stream):
    if path == MESSAGES:
        usage = {"input_tokens": 4, "cache_read_input_tokens": 4, "cache_creation_input_tokens": 2}
        plain, events = samples.message(usage=usage | {"output_tokens": 3}), samples.messages_stream("Hi")
        events[0] = event({"type": "message_start", "message": samples.message(usage=usage)}, named=True)
        events[-2] = events[-2].replace(b'"output_tokens": 1', b'"output_tokens": 3')
    else:
        details = {"cached_tokens": 4, "cache_write_tokens": 2}
        plain = samples.response(
            usage={"input_tokens": 10, "output_tokens": 3, "input_tokens_details": details}
        )
        events = [
            *samples.responses_stream("Hi")[:-1],
            event({"type": "response.completed", "response": plain}),
        ]
    upstream.script = lambda turn: turn.stream(*events) if stream else turn.reply(plain)
    for _ in range(2):
        gateway.post(ask(stream=stream), path)
    miss, hit = watch.take(2)
    assert (miss.tokens, hit.saved_tokens) == (Tokens(10, 4, 2, 3), 13)


@pytest.mark.parametrize("stream", [False, True])
def test_a_translated_call_counts_what_its_upstream_reported(start, upstream, watching, stream):
    gateway = start(upstreams={"main": {"url": upstream.url, "apis": ["messages"]}})
    watch = watching(gateway)
    assert gateway.post(ask(stream=stream)).status == 200
    assert watch.one().tokens == Tokens(1, 0, 0, 1)


@pytest.mark.parametrize("words", [20, 3000])
def test_a_stream_without_usage_is_estimated(gateway, upstream, watch, words):
    upstream.script = lambda turn: turn.stream(*samples.chat_stream(*["word"] * words))
    gateway.post(ask("four" * 500, stream=True))
    tokens = watch.one().tokens
    assert tokens == Tokens(tokens.input, 0, 0, tokens.output, is_estimated=True)
    assert (tokens.input, tokens.output) == (pytest.approx(500, rel=0.1), pytest.approx(words, rel=0.1))


def test_an_image_is_not_estimated_by_its_size(gateway, watch):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "AAAA" * 100_000}}
    gateway.post(ask([image]))
    assert 1500 < watch.one().tokens.input < 1600


def test_a_caller_who_leaves_is_charged_for_what_was_written(gateway, upstream, watch):
    upstream.hold()
    reply, turn = gateway.begin(ask(stream=True)), upstream.next_turn()
    gateway.advance(1)
    turn.start()
    turn.send(word("word") * 5)
    reply.read(word("word") * 5)
    gateway.advance(1)
    reply.close()
    left = watch.one()
    assert (left.status, left.has_left, left.has_failed, left.first_token_seconds) == (200, True, False, 1)
    assert (left.tokens.output, left.tokens.is_estimated, left.seconds) == (5, True, 2)

    reply, _ = gateway.begin(ask()), upstream.next_turn()
    reply.close()
    left = watch.one()
    assert (left.status, left.outcome, left.tokens.output) == (499, "miss", 0)
    assert left.tokens.input > 0


def test_hanging_up_on_the_closing_event_is_not_leaving(gateway, upstream, watch):
    upstream.hold()
    reply, turn = gateway.begin(ask(stream=True)), upstream.next_turn()
    turn.start()
    turn.send(events := word("a") + STOP + DONE)
    reply.read(events)
    reply.close()
    gateway.settle()
    turn.end()
    record = watch.one()
    assert (record.has_left, record.has_failed) == (False, False)


def test_whoever_started_a_flight_pays_even_after_leaving(gateway, upstream, watch):
    upstream.hold()
    first, turn, second = gateway.begin(ask()), upstream.next_turn(), gateway.begin(ask())
    gateway.settle()
    first.close()
    gateway.settle()
    answering()(turn)
    assert second.status == 200
    payer, sharer = sorted(watch.take(2), key=lambda each: -each.status)
    assert (payer.status, payer.tokens) == (499, TOKENS)
    assert (sharer.outcome, sharer.cost, sharer.saved_tokens, sharer.upstream) == ("collapsed", 0, 13, "main")


def test_a_stream_that_breaks_off_has_failed(gateway, upstream, watch):
    upstream.script = lambda turn: turn.stream(word("a"))
    gateway.post(ask(stream=True))
    record = watch.one()
    assert (record.status, record.has_failed, record.tokens.output) == (200, True, 1)


def test_a_shutdown_records_the_calls_that_it_ends(gateway, upstream, watch):
    upstream.hold()
    reply, _ = gateway.begin(ask()), upstream.next_turn()
    gateway.on_loop(gateway.serving.gateway.stop_calls)
    assert reply.status == 503
    gateway.stop()
    assert [(each.status, each.has_failed) for each in watch.records] == [(503, True)]


def test_refusals_are_recorded_with_whoever_is_known(start, watching):
    gateway = start(keys=[{"key": "ann-secret-key", "tenant": "ann", "rpm": 3}], limits={"body": "1MB"})
    watch, ann = watching(gateway), bearer("ann-secret-key")
    gateway.post(ask())
    for body in (b"{", ask(model="other" * 100), ask(model="other"), ask()):
        gateway.post(body, headers=ann)
    gateway.get("/v1/models", ann)
    records = watch.take(5)
    assert [each.status for each in records] == [401, 400, 400, 404, 429]
    assert [each.tenant for each in records] == ["", *["ann"] * 4]
    assert {(each.outcome, each.detail, each.entry, each.cost) for each in records} == {
        ("bypass", "refused", "", 0)
    }
    assert len(records[2].model) == 200
    assert "ann-secret-key" not in repr(records)


def test_prompts_are_kept_only_on_request(gateway, watch):
    body = json.dumps(ask(temperature=1)).encode()
    gateway.post(body)
    record = watch.one()
    assert (record.outcome, record.request) == ("bypass", None)
    watch.wants_prompts = True
    gateway.on_loop(lambda: watch.recorder.subscribe(watch))
    gateway.post(gzip.compress(body), headers={"content-encoding": "gzip"})
    assert watch.one().request == body


def test_failed_attempts_are_listed_and_cost_nothing(start, upstream, new_upstream, watching):
    broken = new_upstream()
    broken.script, upstream.script = lambda turn: turn.reply({"error": {}}, 500), answering()
    gateway = start(
        upstreams={"broken": {"url": broken.url}, "main": {"url": upstream.url}},
        models={"m": {"targets": [{"upstream": "broken"}, {"upstream": "main"}]}},
        routing={"strategy": "priority"},
    )
    watch = watching(gateway, trace_share=1.0)
    gateway.post(ask())
    record = watch.one()
    attempts = [stage for stage in record.stages if stage.name == "attempt"]
    assert [(each.upstream, each.status) for each in attempts] == [("broken", 500), ("main", 200)]
    assert (record.upstream, record.tokens, record.has_failed) == ("main", TOKENS, False)
    sent = [each.posts[0].headers["traceparent"] for each in (broken, upstream)]
    assert sent == [f"00-{record.trace.trace_id:032x}-{each.span_id:016x}-01" for each in attempts]
    assert sent[0] != sent[1]


def test_a_wait_in_the_queue_is_a_stage(start, upstream, watching):
    gateway = start(models={"m": {"targets": [{"upstream": "main", "concurrency": 1}]}})
    watch = watching(gateway)
    upstream.hold(is_alive=True)
    _, turn, _ = gateway.begin(ask("a")), upstream.next_turn(), gateway.begin(ask("b"))
    gateway.advance(1)
    answering()(turn)
    answering()(upstream.next_turn())
    waited = watch.take(2)[1]
    assert [(each.name, each.start, each.end) for each in waited.stages] == [
        ("cache", 0, 0),
        ("queue", 0, 1),
        ("attempt", 1, 1),
    ]


def test_retries_for_a_schema_are_paid_for(gateway, upstream, watch):
    texts = iter(["no", '{"a": 1}'])
    upstream.script = lambda turn: answering(next(texts))(turn)
    reply = gateway.post(
        ask(response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}})
    )
    record = watch.one()
    assert (reply.status, record.tokens, record.has_failed) == (200, Tokens(20, 8, 0, 6), False)
    assert names(record).count("attempt") == 2


def test_a_batch_of_embeddings_pays_only_for_new_inputs(gateway, watch):
    for inputs in (["a", "b"], ["a", "b", "c"], ["c", "a"]):
        gateway.post({"model": "m", "input": inputs}, EMBEDDINGS)
    figures = [(each.outcome, each.tokens.input, each.saved_tokens) for each in watch.take(3)]
    assert figures == [("miss", 2, 0), ("miss", 1, 2), ("hit", 0, 2)]


def test_counting_tokens_is_free(gateway, watch):
    gateway.post(ask(), MESSAGES + "/count_tokens")
    assert watch.one().tokens == Tokens()


def test_the_gateways_own_calls_are_errands(start, upstream, watching):
    upstream.script = answering()
    model = {"targets": [{"upstream": "main"}], "shadow": {"upstream": "main", "share": 1}}
    gateway = start(models={"m": model}, cache={"ttl": 10, "stale_while_revalidate": 100})
    watch = watching(gateway)
    gateway.post(ask())
    assert sorted((each.errand, each.status, each.tokens) for each in watch.take(2)) == [
        ("", 200, TOKENS),
        ("shadow", 200, TOKENS),
    ]
    gateway.advance(20)
    gateway.post(ask())
    hit, refresh = watch.take(2)
    assert (hit.detail, hit.cost) == ("stale-while-revalidate", 0)
    assert (refresh.errand, refresh.entry, refresh.status, refresh.tokens) == ("refresh", "m", 200, TOKENS)


def test_a_similar_hit_names_its_tier(start, upstream, watching):
    upstream.script = answering()
    gateway = start(cache={"match": "fuzzy"})
    watch = watching(gateway)
    for text in ("What is the capital of France?", "what is the capital of  France"):
        gateway.post(ask(text))
    miss, hit = watch.take(2)
    assert (hit.detail, hit.saved_tokens, names(hit)) == ("normalized", 13, ["cache", "similar"])
    assert names(miss) == ["cache", "similar", "cache", "attempt"]


@pytest.mark.parametrize("share", [None, 0.0])
def test_a_trace_goes_on_only_while_tracing_and_never_changes_a_key(gateway, upstream, watching, share):
    watch, trace_id = watching(gateway, trace_share=share), "ab" * 16
    parents = [
        f"00-{trace_id}-{'0' * 15}1-01",
        f"00-{trace_id}-{'0' * 15}2-01",
        f"00-{'0' * 32}-{'1' * 16}-01",
    ]
    for parent in parents:
        gateway.post(ask(), headers={"traceparent": parent, "tracestate": "a=b"})
    records, sent = watch.take(3), upstream.turns[0].headers
    assert [each.outcome for each in records] == ["miss", "hit", "hit"]
    if share is None:
        assert ("traceparent" not in sent, {each.trace for each in records}) == (True, {None})
    else:
        assert (sent["traceparent"][3:35], sent["tracestate"]) == (trace_id, "a=b")
        assert [(each.trace.parent_id, each.trace.is_sampled) for each in records] == [
            (1, True),
            (2, True),
            (0, False),
        ]


def test_a_forwarded_trace_does_not_change_a_key_either(start, upstream):
    gateway = start(forward_headers=["traceparent"])
    for parent in ("first", "second"):
        gateway.post(ask(), headers={"traceparent": parent})
    assert [turn.headers["traceparent"] for turn in upstream.turns] == ["first"]


def test_calls_under_an_asgi_server_are_recorded_too(settings, upstream, cleanup):
    server = uvicorn.Server(
        uvicorn.Config(warmgate.create_app(settings), lifespan="on", log_config=None, ws="none")
    )
    listener, caller = cleanup.enter_context(socket.create_server(("127.0.0.1", 0))), Caller()
    caller.port = listener.getsockname()[1]
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    cleanup.callback(thread.join)
    cleanup.callback(setattr, server, "should_exit", True)
    eventually(lambda: server.started)
    for body in (ask(), ask(), ask(), b"{"):
        caller.post(body, CHAT)
    upstream.hold()
    reply, turn = caller.begin(ask("new")), upstream.next_turn()
    reply.close()
    assert turn.was_hung_up_on()
    lines = caller.get("/metrics", ADMIN).body.decode().splitlines()
    assert [
        line.partition("outcome=")[2] for line in lines if line.startswith("warmgate_requests_total")
    ] == [
        '"miss",status="200"} 1',
        '"hit",status="200"} 2',
        '"bypass",status="400"} 1',
        '"miss",status="499"} 1',
    ]
