"""Where `auto` sends calls, on a virtual clock."""

import heapq
import json
from collections import Counter
from itertools import count, cycle
from random import Random
from statistics import fmean

import pytest

from benchmarks.routing.prompts import Prompts
from benchmarks.routing.replica import Replica
from warmgate.core.envelope import Envelope
from warmgate.routing.journey import STREAM
from warmgate.routing.lease import Outcome
from warmgate.routing.prompts import prompt_for
from warmgate.routing.strategies import cheapest, obvious


def prompt(*texts, tenant="t", system=None, **fields):
    roles = cycle(("user", "assistant"))
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    return prompt_for(Envelope(json.dumps({"messages": messages, **fields}).encode()), b"m", tenant, None)


def text(seed, size=2000):
    return Random(seed).randbytes(size // 2).hex()


def test_light_traffic_goes_to_the_fastest_and_follows_a_change(new_pool):
    pool, seeds = new_pool(3), count()
    for seconds in ([0.6, 0.2, 0.6], [0.6, 1.5, 0.2]):
        chosen = [pool.call(prompt(text(next(seeds))), seconds.__getitem__) for _ in range(400)]
        assert chosen[200:].count(seconds.index(0.2)) >= 180


def test_targets_of_like_speed_share_light_traffic(new_pool):
    pool, random = new_pool(3), Random(1)
    chosen = Counter(
        pool.call(prompt(text(seed)), lambda _: random.uniform(0.09, 0.11)) for seed in range(300)
    )
    assert min(chosen[target] for target in range(3)) >= 50


def test_heavy_traffic_goes_where_there_is_room(new_pool):
    pool = new_pool(3)
    for seed in range(60):
        pool.call(prompt(text(seed)), [0.1, 0.15, 0.15].__getitem__)
    chosen = Counter(pool.begin(prompt(text(seed))).target for seed in range(100, 190))
    assert min(chosen[target] for target in range(3)) >= 20


@pytest.mark.parametrize("size", [300, 80_000])
def test_a_prompt_that_everybody_shares_spreads_under_load(new_pool, size):
    pool, random = new_pool(4), Random(2)
    steps = [
        pool.begin(prompt(text(seed, random.randrange(200, 400)), system=text(0, size)))
        for seed in range(1, 201)
    ]
    chosen = Counter(step.target for step in steps)
    assert min(chosen[target] for target in range(4)) >= 25


def test_a_conversation_leaves_only_a_holder_that_has_become_far_slower(new_pool):
    pool = new_pool(2)
    for seed in range(40):
        pool.call(prompt(text(seed)))
    turns = [text("opening")]
    home = pool.call(prompt(*turns))

    def go_on(slowness):
        turns.extend((text(len(turns) + 100, 200), "Go on."))
        return pool.call(prompt(*turns), lambda target: 0.1 * (slowness if target == home else 1))

    assert {go_on(2) for _ in range(10)} == {home}
    assert [go_on(50) for _ in range(10)][-3:] == [1 - home] * 3


def test_conversations_that_begin_together_spread_though_they_share_a_system_prompt(new_pool):
    pool = new_pool(3)
    chosen = Counter(pool.begin(prompt(text(seed, 4000), system=text("all"))).target for seed in range(12))
    assert min(chosen[target] for target in range(3)) >= 3


def test_questions_on_one_document_go_to_its_holder(new_pool):
    pool = new_pool(3)
    homes = [
        {pool.call(prompt(f"Question {number}?", system=text(document, 4000))) for number in range(40)}
        for document in range(3)
    ]
    assert sorted(map(list, homes)) == [[0], [1], [2]]


@pytest.mark.parametrize("system", [None, "Be brief. " * 15])
def test_a_conversation_shorter_than_a_block_stays_where_it_began(new_pool, system):
    pool = new_pool(4)
    homes = [pool.call(prompt(f"你好 {number}", system=system)) for number in range(9)]
    assert len(set(homes)) == 4
    for number in reversed(range(9)):
        assert pool.call(prompt(f"你好 {number}", "Hello.", "And?", system=system)) == homes[number]


def test_a_target_that_turns_slow_is_left_within_a_few_calls(new_pool):
    pool = new_pool(2)
    for seed in range(100):
        pool.call(prompt(text(seed)), [0.02, 0.15].__getitem__)
    chosen = [pool.call(prompt(text(seed)), [0.8, 0.15].__getitem__) for seed in range(100, 130)]
    assert chosen.count(0) <= 5


def test_one_cold_start_is_forgiven(new_pool):
    pool = new_pool(2)
    cold = pool.call(prompt(text("cold")), lambda _: 2)
    assert [pool.call(prompt(text(seed))) for seed in range(60)].count(cold) >= 20


def test_a_failing_target_gets_less_before_its_breaker_opens(new_pool):
    pool, random, chosen = new_pool(2), Random(3), Counter()
    for seed in range(200):
        step = pool.begin(prompt(text(seed)))
        pool.wait(0.02)
        chosen[step.target] += 1
        if step.target == 0 and random.random() < 0.4:
            step.lease.end(pool.now, Outcome.FAILED)
        else:
            step.lease.on_answer(pool.now)
            step.lease.end(pool.now, Outcome.GOOD)
    assert chosen[0] < chosen[1] / 4


def test_tools_count_in_a_prefix_and_tenants_share_none():
    mine = prompt(text(1), tools=[text(2)])
    assert prompt(text(1), text(3), tools=[text(2)]).path[: len(mine.path)] == mine.path
    for other in (prompt(text(1), tools=[text(4)]), prompt(text(1), tools=[text(2)], tenant="u")):
        assert set(other.path).isdisjoint(mine.path)


def test_an_image_counts_for_few_tokens():
    image = prompt("data:image/png;base64," + "QUJD" * 100_000)
    assert image.tokens < prompt("some words " * 40_000).tokens / 10


def test_a_target_that_was_unreachable_is_taken_to_have_lost_its_prefixes(new_pool):
    pool, question = new_pool(2), prompt(text(1))
    member = pool.pool.members[pool.call(question)]
    assert pool.pool.prefixes.deepest(question.path, member.bit)[0] == len(question.path)
    pool.begin(question).lease.end(pool.now, Outcome.UNREACHABLE)
    assert pool.pool.prefixes.deepest(question.path, member.bit)[0] == 0


@pytest.mark.parametrize("seed", range(3))
def test_conversations_under_load_keep_their_prefixes_and_the_pool_in_balance(new_pool, seed):
    """The short way to a sole holder is held to the full comparison on the way."""
    pool, random, bodies, blocks = new_pool(4), Random(seed), Prompts(), count(1)
    replicas, alone = [Replica(8000, 400) for _ in range(4)], Replica(8000, 1600)
    conversations, events, shortcuts = [[0] for _ in range(40)], [], 0
    for number in range(1000):
        arrival = pool.now + random.expovariate(10)
        while events and events[0][0] <= arrival:
            at, _, lease = heapq.heappop(events)
            lease.end(at, Outcome.GOOD) if lease.is_answered else lease.on_answer(at)
        pool.wait(arrival - pool.now)
        history = random.choice(conversations)
        if random.random() < 0.15:
            del history[1:]
        history += [next(blocks) for _ in range(random.randrange(1, 4))]
        asked = prompt_for(Envelope(bodies.body(history, 50)), b"m", "t", None)
        speeds = pool.pool.speeds_of(STREAM)
        if (placement := obvious(pool.pool, asked, speeds)) is not None:
            shortcuts += 1
            assert placement == cheapest(pool.pool, pool.pool.members, asked, speeds, pool.now)
        step = pool.begin(asked)
        service = replicas[step.target].admit(pool.now, history, 50)
        alone.admit(pool.now, history, 50)
        heapq.heappush(events, (service.first_token_at, 2 * number, step.lease))
        heapq.heappush(events, (service.ends_at, 2 * number + 1, step.lease))
    work = [replica.totals.prefilled_blocks for replica in replicas]
    assert sum(replica.totals.reused_blocks for replica in replicas) >= 0.97 * alone.totals.reused_blocks
    assert max(work) < 1.25 * fmean(work)
    assert shortcuts > 500


@pytest.mark.parametrize(("routing", "period"), [({}, 1800), ({"remember_for": "1m"}, 60)])
def test_an_unused_prefix_is_forgotten_after_two_periods(new_pool, routing, period):
    virtual = new_pool(2, **routing)
    virtual.call(prompt(text(1)))
    virtual.wait(period)
    virtual.wait(period - 1)
    assert len(virtual.pool.prefixes) > 0
    virtual.wait(2)
    assert len(virtual.pool.prefixes) == 0
