"""The routing benchmark's callers, arithmetic and verdicts."""

import json
import os
import sys
from collections import defaultdict

import pytest
import uvloop

from benchmarks.overhead import client
from benchmarks.overhead.processes import free_ports
from benchmarks.overhead.testbed import Bench
from benchmarks.routing.callers import Order, Outcome, play
from benchmarks.routing.faults import Episode
from benchmarks.routing.local_models import shuffled_turns
from benchmarks.routing.prompts import Prompts
from benchmarks.routing.replica import Totals
from benchmarks.routing.server import Engine, running_replicas, totals_of
from benchmarks.routing.traces import Replay, verdicts


def replay_of(wait: float, *totals: Totals) -> Replay:
    """One call, at a speed of 100, to which the gateway added 5 ms."""
    return Replay(list(totals), [Outcome(0, 0, wait / 100 + 0.005, 1, f"8000 {wait}")], speed=100)


def test_a_gateways_own_time_is_not_multiplied_by_the_speed() -> None:
    assert replay_of(2).first_token_seconds == [pytest.approx(2.005)]


def test_each_trace_target_is_judged_on_its_own() -> None:
    ours = replay_of(1, Totals(1, 50, 40), Totals(1, 0, 10))
    peer = replay_of(2, Totals(1, 26, 24), Totals(1, 26, 24))
    assert [each.met for each in verdicts(ours, peer, ideal=0.51)] == [True, True, False, False, True]
    assert [each.met for each in verdicts(ours, None, ideal=0.6)] == [True, False, False, None, None]


def test_only_the_victims_started_streams_are_excused() -> None:
    excused = Outcome(0, 0, 1, 2, "8000 0.1", "stream cut short")
    others = [Outcome(0, 0, 1, 2, "8001 0.1", "stream cut short"), Outcome(0, 0, error="timed out")]
    assert Episode([excused, *others], victim=8000).judged == others


def test_recovery_needs_a_call_sent_after_the_restoration() -> None:
    episode = Episode([Outcome(9, 9, 11, 12, "8000 0.1"), Outcome(11, 11, 12, 13, "8001 0.1")], 8000, 10)
    assert episode.recovery_seconds is None
    episode.outcomes.append(Outcome(14, 14, 15, 16, "8000 0.1"))
    assert episode.recovery_seconds == 4


def test_shuffled_conversations_grow_in_order() -> None:
    turns, histories = shuffled_turns(3, 4), defaultdict(list)
    for turn in turns:
        earlier, messages = histories[turn.conversation], json.loads(turn.body)["messages"]
        assert messages[: len(earlier)] == earlier
        assert len(messages) == 2 * turn.number + 1
        histories[turn.conversation] = messages
    assert [len(history) for history in histories.values()] == [7, 7, 7]


@pytest.mark.skipif(sys.platform != "linux", reason="pins a process to a core")
def test_callers_and_a_replica_meet_over_a_socket(tmp_path) -> None:
    bench = Bench(0, min(os.sched_getaffinity(0)), free_ports(1), tmp_path, tmp_path)
    port, prompts, outcomes = bench.upstream_port, Prompts(), []
    orders = [Order(0, prompts.body([1, 2], 5, stream=stream)) for stream in (True, False)]
    with running_replicas(bench, [port], Engine(10_000, speed=100)):
        uvloop.run(play(port, orders, 30, outcomes))
        client.get(port, "/fail")
        uvloop.run(play(port, orders[:1], 30, outcomes))
        assert totals_of(port) == Totals(requests=2, reused_blocks=2, prefilled_blocks=2)
    assert [(each.replica_port, each.error) for each in outcomes] == [
        (port, None),
        (port, None),
        (None, "status 500"),
    ]
