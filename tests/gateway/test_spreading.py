"""Which healthy target gets a call, as a caller sees it."""

import pytest

from tests.support.pools import failing, pool, served_by, taking
from tests.support.samples import DONE, MESSAGES, STOP, ask, word

AUTO = {"strategy": "auto"}


def chat(topic, turns, **fields):
    said = [f"{topic}, part {turn}. " * 60 for turn in range(2 * turns + 1)]
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
    return {"model": "m", "messages": messages, **fields}


def homes(gateway, request):
    """The upstreams that six interleaved conversations meet in four turns."""
    met = [set() for _ in range(6)]
    for turn in range(4):
        for number in (3, 0, 4, 1, 5, 2) if turn % 2 else range(6):
            met[number].add(gateway.post(*request(number, turn)).upstream)
    return ["".join(sorted(each)) for each in met]


def test_conversations_are_spread_and_stay_where_their_prefix_is(route):
    gateway = route(pool("abc"), routing=AUTO)
    assert set(homes(gateway, lambda number, turn: [chat(f"Topic {number}", turn)])) == set("abc")


@pytest.mark.parametrize("name", ["prompt_cache_key", "x-warmgate-session", "x-claude-code-session-id"])
def test_a_session_stays_together_with_no_prefix_in_common(route, name):
    def request(number, turn):
        body, session = chat(f"{turn} of {number}", 0), {name: f"session-{number}"}
        return [body, "/v1/chat/completions", session] if "-" in name else [body | session]

    assert set(homes(route(pool("abc"), routing=AUTO), request)) == set("abc")


def test_a_changing_billing_line_does_not_move_a_conversation(route, settings):
    def request(number, turn):
        line = f"x-anthropic-billing-header: cc_version=2.1; cch={turn}f{number};"
        system = [{"type": "text", "text": line}, {"type": "text", "text": f"Project {number}. " * 100}]
        return chat("Go on", turn, system=system, max_tokens=9), MESSAGES

    for each in settings["upstreams"].values():
        each["apis"] = ["messages"]
    assert set(homes(route(pool("abc"), routing=AUTO), request)) == set("abc")


def test_a_conversation_that_had_to_move_stays_at_its_new_home(route, a, b):
    gateway = route(pool("ab"), routing=AUTO)
    old = {"a": a, "b": b}[home := gateway.post(chat("Tides", 0)).upstream]
    good, old.script = old.script, failing(500)
    new_home = gateway.post(chat("Tides", 1)).upstream
    old.script = good
    assert gateway.post(chat("Tides", 2)).upstream == new_home != home


def test_the_faster_target_is_the_one_that_starts_sooner(route, a, b):
    gateway = route(pool("ab"), routing=AUTO | {"stall_after": 0})

    def long_but_late(turn):
        gateway.now += 3
        turn.stream(*[word("more ")] * 300, STOP, DONE)

    a.script, b.script = taking(gateway, 1), long_but_late
    assert served_by(gateway, 30, stream=True)[10:].count("a") >= 18


def test_weighted_follows_the_weights_and_zero_drains(route):
    targets = [{"upstream": name, "weight": weight} for name, weight in zip("abc", (3, 1, 0), strict=True)]
    served = served_by(route({"targets": targets}, routing={"strategy": "weighted"}), 40)
    assert [served.count(name) for name in "abc"] == pytest.approx([30, 10, 0], abs=1)
    assert "c" not in served


def test_least_busy_leaves_a_busy_target_alone(route, a):
    gateway = route(pool("ab"), routing={"strategy": "least_busy"})
    a.hold()
    gateway.begin(ask())
    a.next_turn()
    assert served_by(gateway, 5) == "bbbbb"


@pytest.mark.parametrize(("strategy", "key"), [("priority", "priority"), ("cheapest", "price")])
def test_the_lowest_rank_that_works_is_used_and_equals_share(route, b, c, strategy, key):
    targets = [{"upstream": name, key: value} for name, value in zip("abc", (2, 1, 1), strict=True)]
    gateway = route({"targets": targets}, routing={"strategy": strategy})
    assert set(served_by(gateway, 10)) == {"b", "c"}
    b.script = c.script = failing(429, {"retry-after": 60})
    assert served_by(gateway, 3) == "aaa"
