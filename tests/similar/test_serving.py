"""What each tier serves, and what must match exactly."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from tests.support import samples
from tests.support.calling import HIT, MISS, bearer, eventually
from tests.support.samples import CHAT, MESSAGES, RESPONSES
from tests.support.similar import (
    CACHED,
    POLITE,
    QUESTION,
    REWORDED,
    TYPO,
    VARIANTS,
    hit,
    peek,
    report,
    say,
    store,
)

TOOL = {"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def system(content):
    return {"role": "system", "content": content}


@pytest.mark.parametrize("path", [CHAT, MESSAGES, RESPONSES])
def test_each_tier_serves_both_languages_plain_and_streamed(matching, upstream, path):
    gateway = matching()
    for language, was_stream in itertools.product(CACHED, (False, True)):
        apart = {"path": path, "cache": {"namespace": f"{language}-{was_stream}"}}
        first = store(gateway, CACHED[language], stream=was_stream, **apart)
        answer = re.search(rb'"(?:Answer )?([0-9a-f]{32})"', first.body)[1]
        for tier, stream in itertools.product(VARIANTS, (False, True)):
            if path == CHAT and was_stream and not stream:  # a stream without usage has no plain shape
                assert peek(gateway, VARIANTS[tier][language], **apart) is None
                continue
            reply = say(gateway, VARIANTS[tier][language], stream=stream, **apart)
            assert reply.cache == hit(tier), (language, was_stream, stream)
            assert 0.8 < float(reply.headers["x-warmgate-similarity"]) <= 1
            assert reply.headers["content-type"].startswith("text/event-stream") == stream
            assert answer in reply.body
    assert len(upstream.posts) == 4


def test_the_sdks_read_similar_hits(matching, upstream):
    gateway = matching("fuzzy")
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none") as client:
        first = client.chat.completions.create(model="m", messages=[user(QUESTION)])
        chunks = client.chat.completions.create(model="m", messages=[user(TYPO)], stream=True)
        words = [each.choices[0].delta.content or "" for each in chunks if each.choices]
        assert "".join(words) == first.choices[0].message.content
        response = client.responses.create(model="m", input=[user(QUESTION)])
        assert client.responses.create(model="m", input=[user(TYPO)]).output_text == response.output_text
    with anthropic.Anthropic(base_url=gateway.url, api_key="none") as client:
        asked = [{"messages": [user([{"type": "text", "text": each}])]} for each in (QUESTION, TYPO)]
        message = client.messages.create(model="m", max_tokens=9, **asked[0])
        with client.messages.stream(model="m", max_tokens=9, **asked[1]) as stream:
            assert stream.get_final_text() == message.content[0].text
    assert len(upstream.posts) == 3


@pytest.mark.parametrize(
    ("match", "served"),
    [
        ("exact", [None, None, None]),
        ("normalized", ["normalized", None, None]),
        ("fuzzy", ["normalized", "fuzzy", None]),
    ],
)
def test_no_tier_beyond_the_configured_one_serves(matching, embeddings, match, served):
    gateway = matching(match)
    store(gateway, QUESTION)
    loosened = {"x-warmgate-match": "semantic", "x-warmgate-threshold": "0"}
    assert [peek(gateway, text, loosened) for text in (POLITE, TYPO, REWORDED)] == served
    assert embeddings.posts == []


def test_a_model_has_its_own_tier_and_threshold(matching, settings, vectors):
    settings["models"]["other"]["cache"] = {"match": "normalized"}
    settings["models"]["strict"] = settings["models"]["m"] | {"cache": {"similar": {"threshold": 0.95}}}
    gateway, vectors.cosines = matching(), {"way": 0.9}
    served = {}
    for model in ("m", "other", "strict"):
        store(gateway, QUESTION, model=model)
        served[model] = [peek(gateway, text, model=model) for text in (TYPO, REWORDED)]
    assert served == {"m": ["fuzzy", "semantic"], "other": [None, None], "strict": ["fuzzy", None]}


def test_a_request_tightens_the_match(matching, vectors):
    gateway, vectors.cosines = matching(), {"way": 0.9, "can": 0.7}
    store(gateway, QUESTION)
    assert float(say(gateway, REWORDED).headers["x-warmgate-similarity"]) == pytest.approx(0.9, abs=0.005)
    assert peek(gateway, POLITE, {"x-warmgate-match": "exact"}) is None
    assert peek(gateway, REWORDED, {"x-warmgate-match": "fuzzy"}) is None
    assert peek(gateway, REWORDED, {"x-warmgate-threshold": "0.95"}) is None
    assert peek(gateway, REWORDED, cache={"threshold": 0.95}) is None
    assert peek(gateway, TYPO, cache={"match": "normalized"}) is None
    assert peek(gateway, "How can I reset my password?", {"x-warmgate-threshold": "0.5"}) is None
    assert say(gateway, REWORDED, {"x-warmgate-threshold": "high"}).status == 400
    assert say(gateway, REWORDED, {"x-warmgate-match": "loose"}).status == 400
    assert "fwd=bypass" in say(gateway, POLITE, {"cache-control": "no-store"}).cache
    assert "fwd=bypass" in say(gateway, TYPO, {"cache-control": "no-cache"}).cache


def test_the_operators_synonyms(matching):
    gateway = matching("normalized", synonyms=[["laptop", "notebook computer"], ["番茄", "西红柿"]])
    store(gateway, "Why is my laptop slow?")
    store(gateway, "番茄怎么保存")
    assert (
        peek(gateway, "why is my notebook computer slow") == peek(gateway, "西红柿怎么保存") == "normalized"
    )


def test_all_but_the_question_must_match(matching, settings):
    settings["keys"] = [{"key": f"key-of-{name}", "tenant": name} for name in ("ours", "theirs")]
    gateway, ours = matching(), bearer("key-of-ours")
    history = [system("Be brief."), user("Hi there"), assistant("Hello")]
    same = {"max_tokens": 50, "tools": [TOOL]}

    def served(headers=ours, history=history, **changes):
        asked = ([*history, user(text)] for text in (POLITE, TYPO, REWORDED))
        return [peek(gateway, "", headers, messages=each, **same | changes) for each in asked]

    store(gateway, "", ours, messages=[*history, user(QUESTION)], **same)
    assert served() == list(VARIANTS)
    for change in (
        {"headers": bearer("key-of-theirs")},
        {"model": "other"},
        {"max_tokens": 51},
        {"temperature": 0},
        {"tools": [TOOL, TOOL]},
        {"cache": {"namespace": "apart"}},
        {"history": [system("be brief"), *history[1:]]},
        {"history": [*history[:2], assistant("Hello!")]},
        {"history": history[:1]},
        {"path": MESSAGES},
    ):
        assert served(**change) == [None] * 3, change


@pytest.mark.parametrize(("path", "field"), [(MESSAGES, "system"), (RESPONSES, "instructions")])
def test_instructions_must_match_in_the_other_apis(matching, path, field):
    gateway = matching("fuzzy")
    store(gateway, QUESTION, path=path, **{field: "Be brief."})
    assert peek(gateway, TYPO, path=path, **{field: "Be brief."}) == "fuzzy"
    assert peek(gateway, TYPO, path=path, **{field: "Be brief!"}) is None
    store(gateway, QUESTION, path=path, **{field: "Proofread what the user writes."})
    assert peek(gateway, TYPO, path=path, **{field: "Proofread what the user writes."}) is None


def test_a_header_that_changes_the_answer_must_match(matching):
    gateway = matching("fuzzy")
    store(gateway, QUESTION, {"anthropic-beta": "one"}, path=MESSAGES)
    assert peek(gateway, TYPO, {"anthropic-beta": "one"}, path=MESSAGES) == "fuzzy"
    assert peek(gateway, TYPO, {"anthropic-beta": "another"}, path=MESSAGES) is None


def test_a_similar_hit_is_no_entry_and_no_stepping_stone(matching, vectors, upstream):
    gateway, vectors.cosines = matching(), {"way": 0.87, "can": 0.5}  # 30 and 60 degrees
    further = "How can I reset my password?"
    store(gateway, QUESTION)
    assert [say(gateway, REWORDED).cache for _ in range(3)] == [hit("semantic")] * 3
    assert peek(gateway, REWORDED, {"x-warmgate-match": "exact"}) is None
    assert peek(gateway, further) is None
    assert report(gateway)["questions"] == len(upstream.posts) == 1
    store(gateway, REWORDED, {"cache-control": "no-cache"})
    assert peek(gateway, further) == "semantic"
    assert say(gateway, REWORDED).cache == HIT


def test_look_alikes_miss_though_their_vectors_are_equal(matching):
    gateway = matching()
    for at, (cached, asked) in enumerate(
        [
            ("Turn dark mode on", "Turn dark mode off"),
            ("What is 17*23?", "What is 17*24?"),
            ("17*23", "17*24"),
            ("打开深色模式", "关闭深色模式"),
            ("Flights from Paris to Rome", "Flights from Rome to Paris"),
            ('Fix the spelling: "I recieve mail"', 'Fix the spelling: "I receive mail"'),
            ("What does `print(totl)` do?", "What does `print(total)` do?"),
        ]
    ):
        store(gateway, cached, cache={"namespace": str(at)})
        assert peek(gateway, asked, cache={"namespace": str(at)}) is None, asked
    assert report(gateway)["stopped_by"]


def test_text_that_would_be_truncated_is_never_embedded(matching, vectors):
    gateway = matching(max_chars=2000)
    sentence = "Our shop sells tea and coffee to people in the town. "
    for shared in (sentence * 76, sentence * 12):
        store(gateway, shared + QUESTION)
        assert peek(gateway, shared + "Where is the station?") is None
        assert peek(gateway, shared + REWORDED) is None
    assert not any("coffee" in text for text in vectors.texts)
    assert report(gateway)["skipped"] == {"not a short last user turn": 3, "too long for the embedder": 3}


def test_a_tool_result_goes_upstream(matching):
    gateway = matching()
    call = {"id": "call_1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    use = {"type": "tool_use", "id": "toolu_1", "name": "look_up", "input": {}}
    item = {"type": "function_call", "call_id": "call_1", "name": "look_up", "arguments": "{}"}
    for result in (None, QUESTION, POLITE):
        after = {
            CHAT: [
                assistant(None) | {"tool_calls": [call]},
                {"role": "tool", "tool_call_id": "call_1", "content": result},
            ],
            MESSAGES: [
                assistant([use]),
                user([{"type": "tool_result", "tool_use_id": "toolu_1", "content": result}]),
            ],
            RESPONSES: [item, {"type": "function_call_output", "call_id": "call_1", "output": result}],
        }
        for path, turns in after.items():
            turns = [user(QUESTION), *(turns if result else [])]
            field = "input" if path == RESPONSES else "messages"
            assert say(gateway, "", path=path, **{field: turns}).cache == MISS


def test_a_follow_up_after_another_history_misses(matching):
    gateway = matching()
    france, peru = ([user(f"Tell me about {land}"), assistant("A country.")] for land in ("France", "Peru"))
    store(gateway, "", messages=[*france, user("And its capital?")])
    assert peek(gateway, "", messages=[*france, user("and its capital")]) == "normalized"
    assert peek(gateway, "", messages=[*peru, user("And its capital?")]) is None


def test_a_turn_with_an_image_matches_exactly_or_not_at_all(matching):
    gateway = matching("fuzzy")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    store(gateway, [{"type": "text", "text": QUESTION}, image])
    assert peek(gateway, [{"type": "text", "text": POLITE}, image]) is None
    assert peek(gateway, POLITE) is None


def test_odd_last_turns_are_forwarded(matching):
    gateway = matching()
    for content in (
        b'""',
        b'" "',
        b"null",
        b"7",
        b"[]",
        b"[7]",
        b'[{"type":"text","text":7}]',
        b'"a \\u0000 b"',
    ):
        reply = gateway.post(b'{"model":"m","messages":[{"role":"user","content":%b}]}' % content)
        assert reply.status == 200, content


def test_refusals_and_stale_answers_are_not_shared(matching, upstream):
    gateway = matching("fuzzy", cache={"ttl": 100, "stale_while_revalidate": 1000, "negative_ttl": 1000})
    store(gateway, QUESTION)
    gateway.advance(101)
    assert peek(gateway, TYPO) is None
    upstream.script = lambda turn: turn.reply({"error": {"message": "No."}}, 400)
    assert say(gateway, CACHED["zh"]).status == 400
    assert peek(gateway, VARIANTS["normalized"]["zh"]) is None


def test_a_refreshed_answer_is_still_found(matching, upstream):
    gateway = matching("fuzzy", cache={"ttl": 100, "ttl_jitter": 0, "stale_while_revalidate": 20})
    store(gateway, QUESTION)
    gateway.advance(110)
    assert "stale" in say(gateway, QUESTION).cache
    eventually(lambda: peek(gateway, TYPO))
    gateway.advance(50)
    assert peek(gateway, TYPO) == "fuzzy"


def test_equal_calls_still_share_one_upstream_call(matching, upstream):
    gateway = matching()
    store(gateway, "Where is the station?")
    upstream.hold(is_alive=True)
    replies = [gateway.begin(samples.ask(QUESTION)) for _ in range(5)]
    turn = upstream.next_turn()
    gateway.settle()
    turn.reply(samples.completion())
    assert len({reply.body for reply in replies}) == 1
    assert len(upstream.posts) == 2


def test_a_late_embedder_makes_a_miss(matching, embeddings, vectors):
    gateway = matching(embedder={"deadline": "50ms"})
    store(gateway, QUESTION)
    embeddings.hold(is_alive=True)
    assert peek(gateway, REWORDED) is None
    assert peek(gateway, TYPO) == "fuzzy"
    assert say(gateway, "Where is the station?").cache == MISS
    assert report(gateway)["embedder"]["late"] == 2
    vectors(embeddings.next_turn())
    eventually(lambda: peek(gateway, REWORDED) == "semantic")


@pytest.mark.parametrize(
    ("status", "body"),
    [(500, {}), (200, b"<html>"), (200, {"data": [{"index": 0, "embedding": [0, 0, 0, 0]}]})],
)
def test_a_failing_embedder_makes_a_miss(matching, embeddings, caplog, status, body):
    gateway = matching()
    store(gateway, QUESTION)
    embeddings.script = lambda turn: turn.reply(body, status)
    assert say(gateway, REWORDED).cache == MISS
    assert report(gateway)["embedder"]["failed"] >= 1
    assert "The embedder `vectors` failed" in caplog.text
    assert "password" not in caplog.text


def test_many_callers_each_get_their_own_answer(matching):
    gateway = matching()
    answers = [store(gateway, f"How do I reset router {at}?").body for at in range(12)]
    with ThreadPoolExecutor(12) as pool:
        replies = pool.map(lambda at: say(gateway, f"What is the way to reset router {at}?"), range(12))
        assert [reply.body for reply in replies] == answers


def test_example_phrases_choose_a_route(matching, settings, embeddings, vectors):
    rule = {"examples": ["How do I get a refund?", "我想退货"], "similarity": 0.7, "model": "other"}
    settings["models"]["smart"] = {"rules": [rule, {"model": "m"}]}
    vectors.cosines = {"weather": 0.1, "money": 0.8}
    gateway = matching(embedder={"deadline": "500ms"})

    def route_of(text):
        return say(gateway, text, model="smart").headers["x-warmgate-route"]

    assert route_of("I want my money back") == "other"
    assert route_of("How is the weather?") == "m"
    assert say(gateway, "how is the weather", model="smart").cache == hit("normalized")
    embeddings.hold(is_alive=True)
    assert route_of("Give me my money") == "m"


def test_the_default_embedder(start, settings, embedder_folder):
    rule = {"examples": ["How do I get a refund?"], "model": "billing"}
    settings["models"] |= {"billing": settings["models"]["m"], "smart": {"rules": [rule, {"model": "m"}]}}
    gateway = start(cache={"match": "semantic"}, embedder={"model": str(embedder_folder), "deadline": "10s"})
    for language, cached in CACHED.items():
        answer = store(gateway, cached).body
        reply = say(gateway, VARIANTS["semantic"][language])
        assert (reply.cache, reply.body) == (hit("semantic"), answer)
    store(gateway, "Turn dark mode on")
    assert peek(gateway, "Turn dark mode off") is peek(gateway, "Where is the station?") is None
    routes = [
        say(gateway, text, model="smart").headers["x-warmgate-route"] for text in ("我想退款", "今天天气如何")
    ]
    assert routes == ["billing", "m"]
    served = gateway.post({"model": "embedder", "input": "Hello"}, samples.EMBEDDINGS)
    assert len(served.json["data"][0]["embedding"]) == 384
