import random
from math import ceil

import pytest

from warmgate.core.records import Record, Stage
from warmgate.telemetry.live import LiveView


def record(**fields):
    usual = {"request_id": "req_1", "arrived": 0.0, "tenant": "t", "api": "chat", "model": "m", "entry": "m"}
    return Record(**usual | {"status": 200, "outcome": "miss", "seconds": 1.0} | fields)


class Watched:
    def __init__(self):
        self.now = 1_800_000_000
        self.view = LiveView(lambda: self.now)

    def total(self, *records, window="5m"):
        self.view.observe(records)
        return self.view.traffic(window)["total"]


@pytest.fixture
def live():
    return Watched()


def test_like_hits_count_as_many(live):
    hits = record(outcome="hit", detail="fuzzy", count=4, saved_cost=0.5, saved_seconds=2, saved_tokens=10)
    total = live.total(hits, record(cost=0.25), record(cost=None))
    assert (total["calls"], total["tiers"], total["cost"], total["unpriced"]) == (6, {"fuzzy": 4}, 0.25, 1)
    assert total["saved"] == {"cost": 2, "seconds": 8, "tokens": 40}


def test_the_gateways_own_calls_cost_money_but_are_not_traffic(live):
    total = live.total(record(errand="judge", cost=0.5))
    assert (total["calls"], total["cost"], total["seconds"]["upstream"]) == (0, 0.5, None)


def test_failures_and_callers_who_left_do_not_flatter_the_latency(live):
    refused, broken = record(status=429, seconds=0.001), record(has_failed=True, seconds=0.001)
    total = live.total(refused, broken, record(status=499, has_left=True, seconds=0.001), record(seconds=2))
    assert (total["outcomes"]["failed"], total["outcomes"]["miss"]) == (2, 2)
    assert total["seconds"]["upstream"]["p50"] == pytest.approx(2, rel=0.045)


def test_an_upstream_is_blamed_only_for_its_own_failures(live):
    def attempt(upstream, start, end, status):
        return Stage("attempt", start, end, upstream, "m", status)

    total = live.total(
        record(stages=[attempt("dead", 0, 1, 0), attempt("busy", 1, 2, 429), attempt("good", 2, 3, 200)]),
        record(stages=[attempt("outrun", 0, 2, 0), attempt("good", 1, 3, 200)]),
        record(stages=[attempt("good", 0, 1, 0)], status=499, has_left=True),
        record(stages=[attempt("good", 0, 1, 400)], status=400),
        record(stages=[attempt("good", 0, 1, 200)], outcome="collapsed"),
    )
    counts = {name: (each["attempts"], each["failed"]) for name, each in total["upstreams"].items()}
    assert counts == {"dead": (1, 1), "busy": (1, 1), "good": (3, 0)}


@pytest.mark.parametrize("seed", range(10))
def test_quantiles_are_within_their_stated_error(live, seed):
    chance = random.Random(seed)
    times = sorted(chance.lognormvariate(-2, 2) for _ in range(chance.randint(1, 500)))
    found = live.total(*(record(seconds=each) for each in times))["seconds"]["upstream"]
    for name, share in (("p50", 0.5), ("p95", 0.95), ("p99", 0.99)):
        assert found[name] == pytest.approx(times[ceil(share * len(times)) - 1], rel=0.045)


@pytest.mark.parametrize("window", ["5m", "1h", "24h"])
def test_each_call_shows_in_its_step_until_the_window_has_passed(live, window):
    chance, ended = random.Random(window), []
    for _ in range(150):
        live.now += chance.choice([0, 1, 7, 70, 300, 3600, 20_000])
        live.view.observe([record()])
        ended.append(live.now)
        live.now += chance.choice([0, 0, 295])
        traffic = live.view.traffic(window)
        points, step = traffic["points"], traffic["step"]
        assert points[-1]["at"] <= live.now < points[-1]["at"] + step
        expected = [sum(0 <= each - point["at"] < step for each in ended) for point in points]
        assert [point["calls"] for point in points] == expected


def test_a_flood_of_hits_does_not_wash_out_a_failure(live):
    recent = live.view.recent
    recent.keep(3)
    hits = [record(request_id=f"hit-{number}", outcome="hit") for number in range(50)]
    live.view.observe([record(request_id="bad", status=502, upstream="main"), *hits])
    assert [each["request_id"] for each in recent.describe("all")] == ["hit-49", "hit-48", "hit-47"]
    for kind in ("failed", "upstream"):
        assert [each["request_id"] for each in recent.describe(kind)] == ["bad"]


def test_a_prompt_that_another_observer_wants_is_left_to_it(live):
    live.view.recent.keep(3)
    live.view.observe([shared := record(request=b"my secret")])
    assert "my secret" not in repr(live.view.recent.describe("all"))
    assert shared.request == b"my secret"
