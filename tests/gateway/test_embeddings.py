import openai
import pytest

from tests.support import samples
from tests.support.calling import HIT, MISS, bearer, bypass
from tests.support.samples import EMBEDDINGS

A, B, C, Z = "a", "乙乙", "ccc", "zzzzzzz"


def embed(gateway, inputs, headers=None, **fields):
    return gateway.post({"model": "m", "input": inputs, **fields}, EMBEDDINGS, headers)


def lengths(reply):
    assert [item["index"] for item in reply.json["data"]] == list(range(len(reply.json["data"])))
    return [item["embedding"][0] for item in reply.json["data"]]


def answering(change):
    def script(turn):
        reply = samples.embeddings(turn.json)
        turn.reply({**reply, "data": change(reply["data"])})

    return script


def test_a_batch_sends_only_what_is_new_though_answers_come_out_of_order(gateway, upstream):
    upstream.script = answering(lambda data: data[::-1])
    assert embed(gateway, [A, B, C]).cache == MISS
    second = embed(gateway, [A, B, Z])
    assert (second.cache, lengths(second)) == ("warmgate; fwd=partial; detail=cached-2-of-3", [1, 2, 7])
    assert upstream.turns[1].json == {"model": "m", "input": [Z]}
    assert lengths(embed(gateway, ["four", C, "five!", "four"])) == [4, 3, 5, 4]
    assert upstream.turns[2].json["input"] == ["four", "five!"]
    known = embed(gateway, [C, B, A])
    assert (known.cache, lengths(known), known.json["usage"]["prompt_tokens"]) == (HIT, [3, 2, 1], 3)
    assert (embed(gateway, Z).cache, upstream.calls) == (HIT, 3)


@pytest.mark.parametrize("first", ["float", "base64"])
def test_floats_and_base64_share_their_vectors(gateway, upstream, first):
    embed(gateway, [A, B], encoding_format=first)
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none") as client:
        by_default = client.embeddings.create(model="m", input=[B, A, Z])
    assert [item.embedding for item in by_default.data] == [[2, 0.5], [1, 0.5], [7, 0.5]]
    assert lengths(embed(gateway, [Z, A], encoding_format="float")) == [7, 1]
    assert embed(gateway, [A], encoding_format="base64").json["data"][0]["embedding"] == "AACAPwAAAD8="
    assert upstream.calls == 2


def test_inputs_given_as_tokens(gateway, upstream):
    embed(gateway, [[1, 2], [3]])
    assert (embed(gateway, [1, 2]).cache, embed(gateway, ["[3]"]).cache) == (HIT, MISS)


def test_vectors_are_not_shared_across_settings_or_tenants(start):
    gateway = start(keys=[{"key": "a"}, {"key": "b"}])
    embed(gateway, [A, B], bearer("a"))
    assert embed(gateway, [A], bearer("b")).cache == MISS
    assert embed(gateway, [A], bearer("a"), dimensions=8).cache == MISS
    assert embed(gateway, [A], bearer("a"), cache={"namespace": "x"}).cache == MISS


def test_a_batch_with_an_unknown_field_is_cached_only_whole(gateway):
    calls = ([A, B], [A, B], [A, C])
    assert [embed(gateway, inputs, late_chunking=True).cache for inputs in calls] == [MISS, HIT, MISS]


@pytest.mark.parametrize(
    "change", [lambda data: data[:1], lambda data: [{**item, "index": 0} for item in data]]
)
def test_vectors_that_cannot_be_matched_to_inputs_are_neither_kept_nor_mixed(gateway, upstream, change):
    embed(gateway, [A])
    upstream.script = answering(change)
    assert embed(gateway, [A, B, C]).cache == MISS
    assert [turn.json["input"] for turn in upstream.turns[1:]] == [[B, C], [A, B, C]]
    assert embed(gateway, [B], {"cache-control": "only-if-cached"}).status == 504


def test_too_few_vectors_are_not_kept_whole_either(gateway, upstream):
    upstream.script = answering(lambda data: data[:1])
    assert [embed(gateway, [A, B]).cache for _ in range(2)] == [MISS, MISS]


def test_a_fallbacks_vectors_are_never_mixed_with_cached_ones(start, upstream, new_upstream):
    spare = new_upstream()
    models = {
        "m": {"targets": [{"upstream": "main"}], "fallbacks": ["b"]},
        "b": {"targets": [{"upstream": "b"}]},
    }
    gateway = start(upstreams={"main": {"url": upstream.url}, "b": {"url": spare.url}}, models=models)
    embed(gateway, [A])
    upstream.script = lambda turn: turn.reply({}, 503)
    assert embed(gateway, [A, B]).headers["x-warmgate-fallback"] == "b"
    assert spare.turns[-1].json["input"] == [A, B]
    assert embed(gateway, [B], {"cache-control": "only-if-cached"}).status == 504


def test_errors_controls_expiry_and_purges_apply_to_vectors(gateway, upstream):
    embed(gateway, [A, B])
    assert embed(gateway, [A], {"cache-control": "no-cache"}).cache == bypass("no-cache")
    gateway.advance(100)
    assert embed(gateway, [B], {"cache-control": "max-age=50"}).cache == MISS
    gateway.admin("purge", {"prefix": [{"role": "user", "content": A}]})
    assert "cached-1-of-2" in embed(gateway, [B, A]).cache
    upstream.script = lambda turn: turn.reply(b"Slow down", 429)
    refused = embed(gateway, [A, Z])
    assert (refused.status, refused.body) == (429, b"Slow down")
    gateway.advance(3600)
    assert embed(gateway, [B, A]).status == 429


def test_a_purge_or_a_departure_during_a_batch(gateway, upstream):
    upstream.hold()
    reply, turn = gateway.begin({"model": "m", "input": [A, B]}, EMBEDDINGS), upstream.next_turn()
    gateway.admin("purge")
    samples.answer(turn)
    assert lengths(reply) == [1, 2]
    reply, turn = gateway.begin({"model": "m", "input": [A]}, EMBEDDINGS), upstream.next_turn()
    reply.close()
    assert turn.was_hung_up_on()


def test_the_largest_batch_survives_a_restart(start, upstream):
    inputs = [f"text {number}" for number in range(2048)]
    gateway = start()
    embed(gateway, inputs)
    gateway.stop()
    assert lengths(embed(start(), inputs[::-1])) == [len(each) for each in inputs[::-1]]
    assert upstream.calls == 1


@pytest.mark.parametrize("inputs", [A, [A], [A, B]])
def test_purging_an_input_takes_every_batch_that_holds_it(gateway, inputs):
    embed(gateway, inputs)
    gateway.admin("purge", {"prefix": [{"role": "user", "content": A}]})
    assert embed(gateway, inputs, {"cache-control": "only-if-cached"}).status == 504


def test_an_unrelated_purge_costs_no_vectors(gateway, upstream):
    upstream.hold()
    reply, turn = gateway.begin({"model": "m", "input": [A, B]}, EMBEDDINGS), upstream.next_turn()
    gateway.admin("purge", {"tenant": "other"})
    samples.answer(turn)
    assert (lengths(reply), embed(gateway, [B]).cache) == ([1, 2], HIT)


@pytest.mark.parametrize("changes", [{"model": "another"}, {"data": [{"embedding": [1.0, 2.0, 3.0]}]}])
def test_vectors_of_another_model_or_length_are_not_mixed_in(gateway, upstream, changes):
    embed(gateway, [A])
    upstream.script = lambda turn: turn.reply(samples.embeddings(turn.json) | changes)
    assert embed(gateway, [A, Z]).cache == MISS
    assert upstream.turns[-1].json["input"] == [A, Z]


def test_a_renewal_with_too_few_vectors_is_not_stored(start, upstream):
    gateway = start(cache={"ttl": 100, "stale_while_revalidate": 100})
    embed(gateway, [A, B, C])
    gateway.advance(110)
    upstream.script = answering(lambda data: data[:1])
    while upstream.calls < 3:
        assert lengths(embed(gateway, [A, B, C])) == [1, 2, 3]
