"""What the request path does for a key with allowed models or a budget."""

import json
import random
from itertools import pairwise

import pytest

from tests.support.calling import HIT, bearer
from tests.support.samples import DONE, RESPONSES, ask, completion, response, responses_stream
from warmgate.core.records import Tokens

METERED, FREE, NARROW = map(bearer, ("metered-secret", "free-secret", "narrow-secret"))
USAGE = {"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13}


@pytest.fixture
def settings(settings):
    keys = [
        {"key": "metered-secret", "tenant": "team", "budget": 1},
        {"key": "free-secret", "tenant": "team"},
        {"key": "narrow-secret", "tenant": "team", "models": ["front"]},
    ]
    return settings | {"keys": keys, "models": settings["models"] | {"front": {"rules": [{"model": "m"}]}}}


def events_of(with_usage, separators=(",", ":"), end="\n\n"):
    """As OpenAI writes them."""
    deltas = [({"content": 'a ,"usage":null'}, None), ({"content": "好"}, None), ({}, "stop")]
    chunks = [
        {"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": why}]} for delta, why in deltas
    ]
    if with_usage:
        chunks = [*(each | {"usage": None} for each in chunks), {"id": "c", "choices": [], "usage": USAGE}]
    return "".join(f"data: {json.dumps(each, separators=separators)}{end}" for each in chunks).encode() + DONE


def as_openai(turn):
    if turn.json.get("stream_options", {}).get("include_usage"):
        turn.stream(events_of(True))
    else:
        turn.stream(events_of(False))


def test_usage_is_asked_for_and_reaches_neither_caller_nor_cache(gateway, upstream, watch):
    upstream.script = as_openai
    first, second = (gateway.post(ask(stream=True), headers=key) for key in (METERED, FREE))
    assert (first.body, second.body, second.cache) == (events_of(False), events_of(False), HIT)
    assert watch.take(2)[0].tokens == Tokens(10, 0, 0, 3)


def test_a_caller_who_asks_for_usage_gets_it_and_other_keys_are_left_alone(gateway, upstream):
    upstream.script = as_openai
    assert gateway.post(
        ask(stream=True, stream_options={"include_usage": True}), headers=METERED
    ).body == events_of(True)
    gateway.post(ask("other", stream=True), headers=FREE)
    assert "stream_options" not in upstream.turns[1].json


@pytest.mark.parametrize("seed", range(6))
def test_usage_is_taken_out_however_the_stream_is_written_and_cut(gateway, upstream, watch, seed):
    chance = random.Random(seed)
    style = [(",", ":"), (", ", ": ")][seed % 2], ["\n\n", "\r\n\r\n"][seed % 3 == 0]
    whole = events_of(True, *style)
    cuts = sorted({0, len(whole), *chance.sample(range(len(whole)), 12)})
    upstream.script = lambda turn: turn.stream(*(whole[start:end] for start, end in pairwise(cuts)))

    def parsed(body):
        return [json.loads(line[6:]) for line in body.splitlines() if line.startswith(b"data: {")]

    body = gateway.post(ask(stream=True), headers=METERED).body
    assert (parsed(body), body.endswith(DONE)) == (parsed(events_of(False)), True)
    assert watch.one().tokens == Tokens(10, 0, 0, 3)


def test_a_spent_budget_stops_misses_and_not_hits(gateway, upstream):
    upstream.script = as_openai  # 40 cents a call
    statuses = [
        gateway.post(ask(text, stream=True, max_tokens=3), headers=METERED).status for text in "abcdaaa"
    ]
    assert (statuses, upstream.calls) == ([200, 200, 200, 429, 200, 200, 200], 3)


def test_a_failed_call_gives_its_reservation_back(gateway, upstream):
    upstream.script = lambda turn: turn.reply({"error": {"message": "no"}}, 500)
    assert {gateway.post(ask(max_tokens=8), headers=METERED).status for _ in range(5)} == {500}


def test_allowed_models_go_by_the_name_sent_and_apply_to_hits(gateway):
    assert [gateway.post(ask(), headers=FREE).cache for _ in range(3)][1:] == [HIT, HIT]
    assert gateway.post(ask(), headers=NARROW).status == 403
    assert gateway.post(ask(model="front"), headers=NARROW).status == 200
    unknown = gateway.post(ask(model="absent"), headers=NARROW)
    assert (unknown.status, "Known models" in unknown.message) == (403, False)


def test_a_background_stream_is_charged_in_full_when_its_caller_leaves(gateway, upstream, watch):
    upstream.hold()
    reply = gateway.begin(ask(background=True, stream=True, max_output_tokens=500), RESPONSES, METERED)
    turn = upstream.next_turn()
    turn.start()
    turn.send(*responses_stream("a")[:-1])
    assert reply.status == 200
    reply.close()
    assert watch.one().tokens.output == 500


def test_a_key_pays_for_the_renewals_that_it_sets_off(start, upstream, watching):
    upstream.script = lambda turn: turn.reply(completion() | {"usage": USAGE})
    gateway = start(cache={"ttl": 100, "ttl_jitter": 0, "stale_while_revalidate": 10_000})
    watch = watching(gateway)
    for records in (1, 2, 2, 1, 1):  # each call upstream costs $0.40 of the $1
        assert gateway.post(ask(), headers=METERED).status == 200
        assert len({each.key_id for each in watch.take(records)}) == 1
        gateway.advance(101)
    assert upstream.calls == 3
    gateway.post(ask(), headers=FREE)
    assert [each.errand for each in watch.take(2)] == ["", "refresh"]


def test_a_background_response_is_charged_though_its_usage_is_never_seen(gateway, upstream, watch):
    upstream.script = lambda turn: turn.reply(response(status="queued", output=[], usage=None))
    gateway.post(ask(background=True, max_output_tokens=50), RESPONSES, METERED)
    assert watch.one().tokens.output == 50
    assert gateway.post(ask(), RESPONSES, METERED).status == 429


def test_a_providers_own_fallbacks_cannot_go_round_the_allowed_models(gateway, upstream):
    assert gateway.post(ask(model="front", models=["dear"]), headers=NARROW).status == 403
    assert upstream.calls == 0


def test_another_apis_limit_does_not_shrink_a_reservation(start, upstream):
    gateway = start(prices={"*": {"input": 0, "output": 200}})  # the assumed output is most of the budget
    upstream.hold()
    gateway.begin(ask("one", max_output_tokens=1), headers=METERED)
    upstream.next_turn()
    assert gateway.post(ask("two", max_output_tokens=1), headers=METERED).status == 429
