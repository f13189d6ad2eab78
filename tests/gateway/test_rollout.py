"""Canaries, shadows and rules."""

import pytest

from tests.support.calling import ADMIN, HIT, MISS, bearer, eventually
from tests.support.pools import OVERFLOW, failing, failing_inside, pool, served_by, taking
from tests.support.samples import EMBEDDINGS, RESPONSES, answer, ask
from warmgate import SetupError


def with_canary(share=0.5, name="b"):
    return pool("a", canary=pool(name, share=share))


def act(gateway, action, model="m"):
    return gateway.post({"model": model, "action": action}, "/admin/routing/canary", ADMIN)


def rolled_back(gateway):
    return gateway.routing()["canary"]["rolled_back"]


def follow_up(text):
    later = [{"role": "assistant", "content": "Well."}, {"role": "user", "content": "Go on."}]
    return {"model": "m", "messages": ask(text)["messages"] + later}


def test_a_canary_takes_its_share_of_conversations_and_keeps_them(route):
    gateway = route(with_canary(0.2))
    first = served_by(gateway, 200)
    assert 15 <= first.count("b") <= 70
    later = [gateway.post(follow_up(f"Question {number}")) for number in range(200)]
    assert "".join(reply.upstream for reply in later) == first
    assert {(each.upstream, each.headers["x-warmgate-canary"]) for each in later} == {
        ("a", None),
        ("b", "true"),
    }

    gateway.reload(models={"m": with_canary(0.7)})
    assert set(map("".join, zip(first, served_by(gateway, 200), strict=True))) == {"aa", "ab", "bb"}


def test_a_session_is_one_conversation(route):
    gateway = route(with_canary())
    sides = [set(served_by(gateway, 3, prompt_cache_key=f"s{number}")) for number in range(30)]
    assert set(map("".join, sides)) == {"a", "b"}


def test_embeddings_never_go_to_a_canary(route, settings):
    for each in settings["upstreams"].values():
        each["apis"] = ["chat", "embeddings"]
    assert route(with_canary(1)).post({"model": "m", "input": "a"}, EMBEDDINGS).upstream == "a"


@pytest.mark.parametrize("script", [failing(500), failing(404), failing(400), failing(400, error=OVERFLOW)])
def test_a_failing_canary_is_rolled_back_and_no_caller_notices(route, b, script, caplog):
    gateway, b.script = route(with_canary()), script
    assert served_by(gateway, 80) == "a" * 80
    assert "calls failed, against 0 of" in rolled_back(gateway)
    assert caplog.text.count("The canary of `m` is rolled back") == 1
    calls, b.script = b.calls, answer
    gateway.advance(200)
    assert (served_by(gateway, 20), b.calls) == ("a" * 20, calls)


def test_a_slow_canary_is_rolled_back(route, a, b):
    gateway = route(with_canary(), routing={"stall_after": 0})
    a.script, b.script = taking(gateway, 0.1), taking(gateway, 0.3)
    served_by(gateway, 150)
    assert rolled_back(gateway) == "its median wait was 0.30 s, against 0.10 s"


def test_a_canary_that_is_as_good_stays(route, a, b):
    gateway = route(with_canary(), routing={"stall_after": 0})

    def uneven(upstream):
        return lambda turn: (
            taking(gateway, upstream.calls % 7 / 10) if upstream.calls % 20 else failing(500)
        )(turn)

    a.script, b.script = uneven(a), uneven(b)
    for number in range(400):
        gateway.post(ask(str(number)))
    canary = gateway.routing()["canary"]
    assert canary["rolled_back"] is None
    assert min(canary["recent"]["errors"], canary["baseline"]["errors"]) >= 5


def test_requests_that_both_sides_refuse_are_not_held_against_a_canary(route, a, b):
    gateway = route(with_canary())
    served_by(gateway, 40)
    a.script = b.script = failing(400)
    assert {gateway.post(ask(str(number))).status for number in range(40)} == {400}
    assert gateway.routing()["canary"]["recent"]["errors"] == 0


@pytest.mark.parametrize("how", ["rollback", "reload"])
def test_a_canarys_answers_are_cached_apart_and_go_with_it(route, b, how):
    gateway = route(with_canary(0), when="always")
    usual = gateway.post(ask())
    gateway.reload(models={"m": with_canary(1)})
    tried = [gateway.post(ask()) for _ in range(3)]
    assert [(each.upstream, each.cache) for each in tried] == [("b", MISS), ("b", HIT), ("b", HIT)]
    b.hold()
    late, turn = gateway.begin(ask("Late")), b.next_turn()

    assert (act(gateway, how) if how == "rollback" else gateway.reload(models={"m": pool("a")})).status == 200
    answer(turn)
    assert late.upstream == "b"
    again = gateway.post(ask())
    assert (again.cache, again.body) == (HIT, usual.body)
    assert gateway.admin("purge") == {"purged": 1}


def test_a_rollback_outlasts_a_restart_and_a_new_share_but_not_a_new_canary(route):
    gateway = route(with_canary(1))
    act(gateway, "rollback")
    gateway.stop()
    gateway = route(with_canary(0.999))
    assert (served_by(gateway, 3), rolled_back(gateway)) == ("aaa", "an operator asked for it")
    gateway.reload(models={"m": with_canary(1, "c")})
    assert served_by(gateway) == "c"
    for action in ("rollback", "resume"):
        act(gateway, action)
    gateway.stop()
    assert served_by(route(with_canary(1, "c"))) == "c"


@pytest.mark.parametrize(
    ("text", "problem"), [('{"format": 2, "trials": []}', "has format 2.*upgrade"), ('{"form', "is damaged")]
)
def test_rollbacks_that_cannot_be_read_are_refused(route, settings, text, problem):
    route(with_canary()).stop()
    (settings["data_dir"] / "rollbacks.json").write_text(text)
    with pytest.raises(SetupError, match=f"rollbacks.json {problem}"):
        route(with_canary())


def test_a_canary_of_settings_uses_the_same_targets_in_its_own_way(route, a):
    gateway = route(pool("ab", canary={"share": 1, "routing": {"strategy": "weighted"}}))
    assert served_by(gateway, 4) == "abab"
    assert gateway.post(ask()).headers["x-warmgate-canary"] == "true"
    act(gateway, "rollback")
    assert served_by(gateway, 4) == "aaaa"


def test_a_canary_of_worse_settings_is_rolled_back(route, a):
    gateway = route(pool("ab", canary={"share": 0.5, "routing": {"breaker": {"failures": 1000}}}))
    a.script = failing(500)
    assert served_by(gateway, 100) == "b" * 100
    assert "calls failed" in rolled_back(gateway)


def test_a_response_is_continued_where_it_began_whatever_the_canary_says(route, settings):
    for each in settings["upstreams"].values():
        each["apis"] = ["responses"]
    gateway = route(with_canary(0))
    begun = gateway.post({"model": "m", "input": "Hi"}, RESPONSES).json["id"]
    gateway.reload(models={"m": with_canary(1)})
    assert (
        gateway.post({"model": "m", "input": "And?", "previous_response_id": begun}, RESPONSES).upstream
        == "a"
    )


# Shadows


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("script", "errors"), [(answer, 0), (failing(500), 1), (failing_inside(), 1)])
def test_a_shadow_gets_a_copy_of_each_miss_and_its_answer_is_dropped(route, b, script, errors, stream):
    gateway, b.script = route(pool("a", shadow={"upstream": "b", "model": "next"}), when="always"), script
    first = gateway.post(ask(stream=stream))
    eventually(lambda: gateway.routing()["shadow"]["recent"]["calls"])
    second = gateway.post(ask(stream=stream))
    assert (first.upstream, second.cache, second.body) == ("a", HIT, first.body)
    assert [turn.json for turn in b.turns] == [ask(model="next", stream=stream)]
    assert gateway.routing()["shadow"]["recent"]["errors"] == errors


def test_a_shadow_that_hangs_delays_nobody_and_is_given_no_more_than_its_limit(route, b):
    gateway = route(pool("a", shadow={"upstream": "b", "concurrency": 2}))
    b.hold()
    assert served_by(gateway, 5) == "aaaaa"
    assert [gateway.routing()["shadow"][key] for key in ("in_flight", "skipped")] == [2, 3]
    b.next_turn(), b.next_turn()
    gateway.advance(601)
    assert gateway.routing()["shadow"]["in_flight"] == 0


@pytest.mark.parametrize(("share", "fields"), [(0, {}), (1, {"background": True})])
def test_no_copy_is_made_beyond_the_share_or_of_a_call_that_changes_something(route, settings, share, fields):
    for each in settings["upstreams"].values():
        each["apis"] = ["responses"]
    gateway = route(pool("a", shadow={"upstream": "b", "share": share}))
    assert gateway.post({"model": "m", "input": "Hi", **fields}, RESPONSES).status == 200
    shadow = gateway.routing()["shadow"]
    assert shadow["in_flight"] == shadow["recent"]["calls"] == 0


# Rules


@pytest.fixture
def ruled(route):
    rules = [
        {"model": "large", "tenants": ["research"]},
        {"model": "coder", "keywords": ["python"]},
        {"model": "coder", "tools": True},
        {"model": "coder", "earlier": ["coder"]},
        {"model": "large", "min_tokens": 500},
        {"model": "small"},
    ]
    models = {"small": pool("a", fallbacks=["large"]), "coder": pool("b"), "large": pool("c")}
    keys = [{"key": name, "tenant": name} for name in ("sales", "research")]
    return route({"rules": rules}, models, when="always", keys=keys)


@pytest.mark.parametrize(
    ("body", "key", "model"),
    [
        (ask(), "sales", "small"),
        (ask(), "research", "large"),
        (ask("Why is Python slow?"), "sales", "coder"),
        (ask(tools=[{"type": "function", "function": {"name": "f"}}]), "sales", "coder"),
        (ask("word " * 1000), "sales", "large"),
    ],
)
def test_the_first_rule_that_matches_chooses_the_model(ruled, a, b, c, body, key, model):
    replies = [ruled.post(body, headers=bearer(key)) for _ in range(3)]
    assert {each.headers["x-warmgate-route"] for each in replies} == {model}
    assert [turn.json for turn in {"small": a, "coder": b, "large": c}[model].turns] == [
        body | {"model": model}
    ]


def test_a_conversation_can_stay_with_its_earlier_route(ruled):
    bodies = ask("Python?"), follow_up("Python?"), follow_up("Tides?")
    assert [ruled.post(body, headers=bearer("sales")).upstream for body in bodies] == ["b", "b", "a"]


def test_the_chosen_model_keeps_its_fallbacks(ruled, a):
    a.script = failing(500)
    headers = ruled.post(ask(), headers=bearer("sales")).headers
    assert (headers["x-warmgate-route"], headers["x-warmgate-fallback"]) == ("small", "large")
