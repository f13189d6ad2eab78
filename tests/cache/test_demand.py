from random import Random

import pytest

from warmgate.cache.demand import DemandGraph, HourlyBudget, Ranked, Refresh, plan_refreshes


def ranking(graph, now, between=lambda: None):
    steps = graph.rank(now)
    while True:
        try:
            next(steps)
        except StopIteration as done:
            return done.value
        between()


def keys(ranked):
    return [entry.key for entry in ranked]


def test_only_repeated_keys_are_ranked():
    graph = DemandGraph()
    assert ranking(graph, 0) == []
    for key in (b"once", b"twice", b"twice"):
        graph.observe("a", key, 0)
    assert keys(ranking(graph, 0)) == [b"twice"]


@pytest.mark.parametrize("seconds", [900, 40_000])
def test_the_rate_of_steady_traffic_is_right_and_then_fades(seconds):
    graph, start = DemandGraph(), 1.8e9
    for now in range(0, seconds, 10):
        graph.observe("a", b"k", start + now)
    assert ranking(graph, start + seconds)[0].rate == pytest.approx(0.1, rel=0.05)
    assert ranking(graph, start + seconds + 7200)[0].rate < 0.01
    assert ranking(graph, start + 1e9)[0].rate == 0


def test_a_key_that_follows_another_outranks_one_as_frequent():
    graph = DemandGraph()
    for now in range(50):
        graph.observe(f"session {now}", b"first", now)
        graph.observe(f"other {now}", b"alone", now)
        graph.observe(f"session {now}", b"second", now)
    scores = {entry.key: entry.score for entry in ranking(graph, 50)}
    assert scores[b"second"] > 1.3 * scores[b"alone"]
    assert scores[b"first"] == scores[b"alone"]


def test_a_growing_key_outranks_a_busier_one_that_has_stopped():
    graph = DemandGraph()
    for now in range(0, 3600, 10):
        graph.observe(str(now), b"old" if now < 3000 else b"new", now)
    assert keys(ranking(graph, 3600)) == [b"new", b"old"]


def test_a_flood_of_new_keys_spares_the_repeated_ones():
    graph = DemandGraph(max_nodes=16)
    for key in [b"hot", b"hot", *(b"%d" % number for number in range(500))]:
        graph.observe("a", key, 0)
    assert (b"hot" in graph, b"0" in graph, len(graph)) == (True, False, 16)


@pytest.mark.parametrize("max_nodes", [1, 7, 300])
def test_the_graph_may_change_while_it_is_ranked(max_nodes):
    random, graph = Random(0), DemandGraph(max_nodes)

    def traffic():
        for _ in range(40):
            graph.observe(str(random.randrange(max_nodes * 2)), b"%d" % random.randrange(max_nodes * 2), 1)
            assert len(graph) <= max_nodes
        graph.forget(b"%d" % random.randrange(max_nodes))

    for _ in range(15):
        ranked = ranking(graph, 0, traffic)
        assert all(entry.key in graph and entry.rate > 0 for entry in ranked)
        assert ranked == sorted(ranked, key=lambda entry: -entry.score)


def test_the_plan_takes_what_is_due_and_likely_with_longer_ttls_for_the_hottest():
    rates = {b"hottest": 50, b"hot": 0.16, b"fresh": 1, b"gone": 1, b"warm": 0.01, b"rare": 0.005}
    lifetimes = dict.fromkeys(rates, (1005, 100)) | {b"fresh": (1050, 100), b"gone": None}
    ranked = [Ranked(key, 1, rate) for key, rate in rates.items()]
    plan = plan_refreshes(ranked, lifetimes.get, 1000, lead=10)
    assert plan == [Refresh(b"hottest", 4), Refresh(b"hot", 2), Refresh(b"warm", 1)]
    assert plan_refreshes(ranked, lifetimes.get, 1000, lead=10, calls_per_hour=9) == plan[:1]


def test_the_budget_slides_over_an_hour():
    budget = HourlyBudget(10)
    assert [budget.try_spend(6, 0), budget.try_spend(5, 1), budget.try_spend(4, 1800)] == [True, False, True]
    assert [budget.remaining(3599), budget.remaining(3600)] == [0, 6]
    budget.charge(20, 3600)
    assert [budget.remaining(5400), budget.remaining(7200)] == [0, 10]
