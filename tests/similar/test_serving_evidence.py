"""Shadow mode, the judge, audits, the limit on wrong hits, and feedback."""

import itertools
import json

import pytest

from tests.support import samples
from tests.support.calling import ADMIN, HIT, MISS, bearer, eventually
from tests.support.command import run
from tests.support.samples import CHAT, MESSAGES, RESPONSES
from tests.support.similar import (
    CACHED,
    POLITE,
    QUESTION,
    REWORDED,
    TYPO,
    VARIANTS,
    hit,
    judged,
    peek,
    report,
    say,
    store,
    tier_report,
)

OURS, THEIRS = bearer("key-of-ours"), bearer("key-of-theirs")


@pytest.fixture
def tenants(settings):
    settings["keys"] = [{"key": f"key-of-{name}", "tenant": name} for name in ("ours", "theirs")]


def feedback(gateway, reply, headers=None, path="/v1/feedback", **fields):
    return gateway.post({"request_id": reply.headers["x-warmgate-request-id"], **fields}, path, headers)


def test_shadow_mode_serves_nothing_and_counts_what_it_would_save(matching, upstream):
    gateway = matching(shadow=True)
    usage = {"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 42}
    upstream.script = lambda turn: turn.reply(samples.completion() | {"usage": usage})
    for text in (QUESTION, POLITE, TYPO, REWORDED):
        assert store(gateway, text).cache == MISS
    assert say(gateway, TYPO).cache == HIT
    eventually(lambda: len(report(gateway)["tiers"]) == 3)
    seen = report(gateway, recent=2)
    assert [(each["tier"], each["state"], each["served"]["hits"]) for each in seen["tiers"]] == [
        (tier, "shadow", 0) for tier in VARIANTS
    ]
    assert {(each["held_back"]["hits"], each["held_back"]["tokens"]) for each in seen["tiers"]} == {(1, 42)}
    assert [(each["asked"], each["request_id"]) for each in seen["recent"]] == [
        (REWORDED, None),
        (TYPO, None),
    ]


def test_shadow_mode_does_not_wait_for_the_embedder(matching, embeddings, vectors):
    gateway = matching(shadow=True, embedder={"deadline": "60s"})
    store(gateway, QUESTION)
    embeddings.hold(is_alive=True)
    assert say(gateway, REWORDED).cache == MISS
    vectors(embeddings.next_turn())
    eventually(lambda: report(gateway)["tiers"])
    assert report(gateway, recent=1)["recent"][0]["cached"] == QUESTION


def test_shadow_mode_takes_no_stepping_stones(matching, vectors):
    gateway, vectors.cosines = matching(shadow=True), {"way": 0.87, "can": 0.5}  # 30 and 60 degrees
    for text in (QUESTION, REWORDED):
        store(gateway, text)
    eventually(lambda: report(gateway)["tiers"])
    store(gateway, "How can I reset my password?")
    gateway.settle()
    assert (tier_report(gateway, "semantic")["held_back"]["hits"], report(gateway)["questions"]) == (1, 2)


def test_shadow_mode_is_audited_at_no_cost_upstream(matching, upstream, referee):
    gateway, referee.verdict = matching("fuzzy", shadow=True, audit="100%", judge={}), "NO"
    store(gateway, QUESTION)
    store(gateway, TYPO, stream=True)
    assert judged(gateway) == {"audited": 1}
    assert referee.cases[0]["fresh_answer"].startswith("Answer ")
    assert tier_report(gateway, "fuzzy")["audits"]["wrong"] == 1
    assert len(upstream.posts) == 2


@pytest.mark.usefixtures("tenants")
def test_a_near_miss_that_the_judge_approves_hits_from_then_on(matching, vectors, referee):
    gateway, vectors.cosines = matching(judge={}, audit=0), {"way": 0.75}
    answer = store(gateway, QUESTION, OURS).body
    assert peek(gateway, REWORDED, OURS) is None
    assert judged(gateway) == {"approved": 1}
    assert referee.cases == [{"first": QUESTION, "second": REWORDED}]
    gateway.stop()
    gateway = matching(judge={}, audit=0)
    reply = say(gateway, REWORDED, OURS)
    assert (reply.cache, reply.headers["x-warmgate-judged"], reply.body) == (hit("semantic"), "true", answer)
    assert tier_report(gateway, "judged")["served"]["hits"] == 1
    store(gateway, QUESTION, THEIRS)
    assert peek(gateway, REWORDED, THEIRS) is None
    assert feedback(gateway, reply, OURS).json["tier"] == "judged"
    assert peek(gateway, REWORDED, OURS) is None


@pytest.mark.parametrize(
    ("verdict", "outcomes"), [("No.", {"refused": 1}), ("Yes and no", {"no_verdict": 2})]
)
def test_any_other_verdict_leaves_a_miss(matching, vectors, referee, verdict, outcomes):
    gateway, vectors.cosines, referee.verdict = matching(judge={}), {"way": 0.75}, verdict
    store(gateway, QUESTION)
    for _ in range(2):
        assert peek(gateway, REWORDED) is None
        done = judged(gateway)
    assert done == outcomes


def test_the_judge_is_not_asked_to_override_a_firm_guard_or_a_far_miss(matching, vectors, referee):
    gateway, vectors.cosines = matching(judge={}), {"switch": 0.3}
    store(gateway, "Turn dark mode on")
    for text in (
        "Turn dark mode off",
        "Do not turn dark mode on",
        "Turn dark mode 2 on",
        "switch dark mode on",
    ):
        assert peek(gateway, text) is None
    assert (judged(gateway), referee.cases) == ({}, [])


@pytest.mark.parametrize("path", [CHAT, MESSAGES, RESPONSES])
def test_an_audit_asks_again_and_stores_nothing(matching, upstream, referee, path):
    gateway = matching("fuzzy", judge={}, audit="100%")
    first = store(gateway, QUESTION, path=path)
    for stream in (False, True):
        assert say(gateway, TYPO, path=path, stream=stream, cache={"ttl": 50}).cache == hit("fuzzy")
        assert judged(gateway) == {"audited": 1 + stream}
        case, again = referee.cases[-1], upstream.posts[-1]
        assert (case["question"], case["cached_question"]) == (TYPO, QUESTION)
        assert case["fresh_answer"] != case["cached_answer"]
        assert case["cached_answer"].encode() in first.body
        assert TYPO.encode() in again.body
        assert not {"stream", "cache"} & set(again.json)
    audits = tier_report(gateway, "fuzzy")["audits"]
    assert (audits["audited"], audits["share"], len(upstream.posts)) == (2, 0, 3)
    assert audits["bound"] > 0.5


def test_the_judge_reads_streamed_tool_calls(matching, upstream, referee):
    gateway = matching("fuzzy", judge={}, audit="100%", shadow=True)
    pieces = ({"name": "look_up", "arguments": '{"topic":'}, {"arguments": '"login"}'})
    calls = [samples.chunk({"tool_calls": [{"index": 0, "function": each}]}) for each in pieces]
    upstream.script = lambda turn: turn.stream(*calls, samples.chunk(finish="tool_calls"), samples.DONE)
    for text in (QUESTION, TYPO):
        store(gateway, text, stream=True)
    assert judged(gateway) == {"audited": 1}
    assert referee.cases[0]["cached_answer"].strip() == 'look_up {"topic":"login"}'


def test_a_match_that_an_audit_finds_wrong_is_not_served_again(matching, referee):
    gateway, referee.verdict = matching(judge={}, audit="100%"), "NO"
    store(gateway, QUESTION)
    assert peek(gateway, TYPO) == "fuzzy"
    assert judged(gateway) == {"audited": 1}
    assert peek(gateway, TYPO) is None
    gateway.stop()
    gateway = matching(judge={}, audit="100%")
    assert peek(gateway, TYPO) is None
    assert tier_report(gateway, "fuzzy")["audits"]["share"] == 1


def test_a_failing_judge_harms_no_caller(matching, judging, caplog):
    gateway = matching("fuzzy", judge={}, audit="100%")
    judging.script = lambda turn: turn.reply({"error": {"message": "Out of order."}}, 500)
    store(gateway, QUESTION)
    assert peek(gateway, TYPO) == "fuzzy"
    assert judged(gateway) == {"no_verdict": 1}
    assert tier_report(gateway, "fuzzy")["audits"]["audited"] == 0
    assert "A judge or audit call failed" in caplog.text


def test_a_slow_judge_has_a_bounded_queue(matching, judging):
    gateway = matching("fuzzy", judge={}, audit="100%")
    judging.hold(is_alive=True)
    store(gateway, QUESTION)
    assert {peek(gateway, TYPO) for _ in range(70)} == {"fuzzy"}
    judge = report(gateway)["judge"]
    assert (judge["waiting"], judge["outcomes"]) == (64, {"dropped": 6})
    eventually(lambda: len(judging.posts) == 4)


def test_spending_stops_at_the_cap_until_the_hour_has_passed(matching, referee, upstream):
    gateway = matching("fuzzy", judge={"tokens_per_hour": 3000}, audit="100%", cache={"ttl": "1d"})
    referee.tokens = 600
    store(gateway, QUESTION)
    for _ in range(10):
        assert peek(gateway, TYPO) == "fuzzy"
        outcomes = judged(gateway)
    assert outcomes == {"audited": 4, "over_budget": 6}
    assert len(upstream.posts) == 1 + 4, "an answer was bought that no judge could look at"
    gateway.advance(3601)
    peek(gateway, TYPO)
    assert judged(gateway)["audited"] == 5


def test_a_limit_holds_a_tier_back_until_it_is_proved_and_stops_it_again(matching, referee):
    limited = {
        "judge": {"catches": "100%", "tokens_per_hour": 10**7},
        "audit": "100%",
        "max_wrong_hits": "20%",
    }
    gateway, numbers = matching("normalized", **limited), itertools.count()

    def new_matches(count):
        statuses = []
        for at in itertools.islice(numbers, count):
            say(gateway, f"What is in room {at}?")
            statuses.append(say(gateway, f"what is in room {at}").cache)
        judged(gateway)
        return set(statuses)

    assert new_matches(50) | new_matches(49) == {MISS}
    assert tier_report(gateway, "normalized")["state"] == "stopped"
    assert new_matches(1) == {MISS}
    assert new_matches(5) == {hit("normalized")}
    gateway.stop()
    gateway = matching("normalized", **limited)
    assert new_matches(5) == {hit("normalized")}
    referee.verdict = "NO"
    new_matches(45)
    assert new_matches(5) == {MISS}
    assert tier_report(gateway, "normalized")["state"] == "stopped"


def test_a_limit_raises_the_threshold_above_the_wrong_hits(matching, vectors, referee):
    judge = {"catches": "100%", "tokens_per_hour": 10**7}
    gateway = matching(judge=judge, audit="100%", max_wrong_hits="20%")
    vectors.cosines = {"way": 0.82, "can": 0.97}
    for opening, referee.verdict in (("What is the way to", "NO"), ("How can I", "YES")):
        for at in range(50):
            apart = {"cache": {"namespace": referee.verdict}}
            store(gateway, f"How do I reset router {at}?", **apart)
            assert say(gateway, f"{opening} reset router {at}?", **apart).cache == MISS
        judged(gateway)
    semantic = tier_report(gateway, "semantic")
    assert semantic["state"] == "tightened"
    assert 0.82 < semantic["threshold"] < 0.97
    store(gateway, QUESTION)
    assert (peek(gateway, REWORDED), peek(gateway, "How can I reset my password?")) == (None, "semantic")


@pytest.mark.usefixtures("tenants")
def test_feedback_removes_a_match_for_good_for_one_tenant(matching):
    gateway = matching()
    for tenant in (OURS, THEIRS):
        store(gateway, QUESTION, tenant)
    replies = {tier: say(gateway, each["en"], OURS) for tier, each in VARIANTS.items()}
    for tier, reply in replies.items():
        assert feedback(gateway, reply).status == 401
        assert feedback(gateway, reply, THEIRS).status == 404
        assert feedback(gateway, reply, OURS, wrong=False).json["removed"] is False
        assert peek(gateway, VARIANTS[tier]["en"], OURS) == tier
        for _ in range(2):
            assert feedback(gateway, reply, OURS, comment="No use").json["tier"] == tier
        assert tier_report(gateway, tier)["reported_wrong"] == 1
    gateway.admin("purge", {"tenant": "ours"})
    gateway.stop()
    gateway = matching()
    store(gateway, QUESTION, OURS)
    for tier, each in VARIANTS.items():
        assert (peek(gateway, each["en"], OURS), peek(gateway, each["en"], THEIRS)) == (None, tier)
    assert peek(gateway, REWORDED.lower(), OURS) is None
    assert report(gateway)["reported_matches"] == 3


@pytest.mark.usefixtures("tenants")
def test_the_operator_reports_any_tenants_hit_even_after_a_restart(matching):
    gateway = matching("fuzzy")
    store(gateway, QUESTION, OURS)
    reply = say(gateway, TYPO, OURS)
    gateway.stop()
    gateway = matching("fuzzy")
    assert feedback(gateway, reply, THEIRS, "/admin/cache/feedback").status in (401, 403)
    assert gateway.get("/admin/cache/similar", OURS).status in (401, 403)
    assert feedback(gateway, reply, ADMIN, "/admin/cache/feedback").json["removed"]
    assert peek(gateway, TYPO, OURS) is None


@pytest.mark.parametrize("match", ["exact", "fuzzy"])
def test_feedback_on_anything_else_is_refused(matching, match):
    gateway = matching(match)
    for reply in (say(gateway, QUESTION), say(gateway, QUESTION)):
        assert feedback(gateway, reply).status == 404
    for body in (
        {},
        {"request_id": 7},
        {"request_id": "chatcmpl-1"},
        {"request_id": "req_" + "f" * 40},
        b"{",
    ):
        assert gateway.post(body, "/v1/feedback").status == 400
    assert gateway.get("/admin/cache/similar?recent=201", ADMIN).status == 400


def test_the_command_shows_the_evidence(matching, settings, home):
    gateway = matching(judge={}, audit="100%")
    store(gateway, CACHED["zh"])
    request = say(gateway, VARIANTS["fuzzy"]["zh"]).headers["x-warmgate-request-id"]
    judged(gateway)
    (home / "warmgate.yaml").write_text(json.dumps(gateway.settings, default=str))
    shown = run("cache", "similar", "--recent", 5)
    assert shown.returncode == 0, shown.stderr
    for expected in ("1 indexed", "audited 1", "serving", "0.0% (at most 100.0%)", request, CACHED["zh"]):
        assert expected in shown.stdout
    assert json.loads(run("cache", "similar", "--json").stdout)["tiers"][0]["served"]["hits"] == 1
