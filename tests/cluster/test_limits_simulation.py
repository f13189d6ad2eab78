"""Three nodes' meters and the real script, on a simulated clock, with answers that come late or never."""

import heapq
import itertools
import random
from datetime import date

import pytest

from warmgate.core.clock import Clock
from warmgate.core.config.access import Quota
from warmgate.core.errors import ApiError

pytest.importorskip("hiredis")

from warmgate.access.leases.cut_off import Refusal
from warmgate.access.leases.meter import LeasedMeter
from warmgate.stores.valkey.limit_scripts import EXCHANGE_LUA
from warmgate.stores.valkey.limits import Claim, Verdict, grant_in, words_of

NODES = 3


class World:
    def __init__(self, client, name, seed, quota, loss):
        self.now, self.chance, self.loss = 0.0, random.Random(seed), loss
        self.client, self.keys = client, [f"{name}:leases", f"{name}:spent"]
        self.script = client.register_script(
            EXCHANGE_LUA.replace("redis.call('TIME')", "{redis.call('GET', KEYS[1] .. ':now'), 0}")
        )
        self.events, self.order = [], itertools.count()
        self.admitted, self.under_way, self.most_under_way, self.spent = [], 0, 0, 0.0
        self.nodes = [Node(self, str(at), quota) for at in range(NODES)]

    def after(self, seconds, action):
        heapq.heappush(self.events, (self.now + seconds, next(self.order), action))

    def run(self, claim, arrivals, seconds):
        """Most of the load falls on one node, which changes now and then."""
        for _ in range(arrivals):
            at = self.chance.uniform(0, seconds)
            node = self.nodes[
                int(at / 3) % NODES if self.chance.random() < 0.7 else self.chance.randrange(NODES)
            ]
            self.after(at, lambda node=node: node.ask(claim))
        for node, second in itertools.product(self.nodes, range(seconds + 4)):
            self.after(second + int(node.name) / NODES, node.end_round)
        while self.events:
            self.now, _, action = heapq.heappop(self.events)
            action()

    def admit(self, meter, claim):
        def end():
            self.under_way -= 1
            if claim.is_request:
                meter.end_request()
            else:
                self.spent += (cost := claim.dollars * self.chance.random())
                meter.settle(claim, claim.tokens, cost, self.now, 0.0)

        self.admitted.append(self.now)
        self.under_way += 1
        self.most_under_way = max(self.most_under_way, self.under_way)
        self.after(self.chance.uniform(0, 0.5), end)


class Node:
    nodes = NODES

    def __init__(self, world, name, quota):
        self.world, self.name, self.clock = world, name, Clock(lambda: world.now, lambda: 0.0)
        self.meter = LeasedMeter("a", "This key", {}, date(1970, 1, 1), (0.0, 0.0), self)
        self.meter.limit_to(quota, 0.0)
        self.waiting, self.is_due, self.is_reporting = [], False, False

    def ask(self, claim):
        try:
            is_covered = self.meter.covers(claim, self.world.now)
        except ApiError:
            return
        if is_covered:
            self.meter.take(claim, self.world.now)
            self.world.admit(self.meter, claim)
        else:
            self.waiting.append(claim)
            self.world.after(0, self.report)

    def end_round(self):
        self.meter.demand.end_round()
        self.wake(self.meter)

    def wake(self, meter):
        self.is_due = True
        self.world.after(0, self.report)

    def report(self):
        if self.is_reporting or not (self.is_due or self.waiting):
            return
        world, claims, self.waiting = self.world, self.waiting, []
        self.is_due, self.is_reporting = False, True
        report = self.meter.report(world.now, NODES, claims)._replace(insists=False)
        world.client.set(world.keys[0] + ":now", world.now)
        grant = grant_in(world.script(world.keys, words_of(self.name, self.meter.period, report, claims)))
        world.after(world.chance.uniform(0, 0.05), lambda: self.hear(report, claims, grant))

    def hear(self, report, claims, grant):
        world, self.is_reporting = self.world, False
        if world.chance.random() < world.loss:
            self.meter.hear_nothing(report, Refusal(NODES))
        else:
            self.meter.hear(grant, claims, world.now)
            for claim, verdict in zip(claims, grant.verdicts, strict=True):
                if verdict is Verdict.GRANTED:
                    world.admit(self.meter, claim)
        waiting, self.waiting = self.waiting, []
        for claim in waiting:
            self.ask(claim)
        self.report()


@pytest.fixture(params=[(1, 0), (2, 0), (3, 0.05), (4, 0.05)], ids=str)
def new_world(request, valkey, cluster):
    seed, loss = request.param
    return lambda **quota: World(valkey.client, cluster["name"], seed, Quota(**quota), loss)


@pytest.mark.parametrize(
    ("unit", "claim"), [("rpm", Claim(True)), ("tpm", Claim(False, 10))], ids=["rpm", "tpm"]
)
def test_no_stretch_of_time_overshoots_a_rate_and_little_is_left_unused(new_world, unit, claim):
    limit = 300
    world = new_world(**{unit: limit * (claim.tokens or 1)})
    world.run(claim, 600, 12)
    level = before = 0.0
    for at in world.admitted:
        level, before = max(0.0, level - (at - before) * limit / 60) + 1, at
        assert level <= limit * 1.05
    assert len(world.admitted) >= (limit + 12 * limit / 60) * (0.85 if world.loss else 0.97)


def test_concurrency_is_reached_and_never_passed(new_world):
    world = new_world(concurrency=12)
    world.run(Claim(True), 400, 8)
    assert world.most_under_way == 12
    assert [node.meter.in_flight for node in world.nodes] == [0] * NODES


def test_a_budget_is_used_up_and_passed_by_one_call_at_most(new_world):
    world = new_world(budget=10)
    world.run(Claim(False, 0, 0.1), 500, 12)
    assert 9.9 <= world.spent <= 10.1
    assert float(world.client.hget(world.keys[1], "total")) == pytest.approx(world.spent)


def test_an_idle_cluster_holds_nothing(new_world):
    world = new_world(rpm=10_000, concurrency=50)
    world.loss = 0
    world.run(Claim(True), 100, 2)
    assert len(world.admitted) == 100
    assert world.client.hkeys(world.keys[0]) == [b"requests"]
    assert all(node.meter.is_at_rest for node in world.nodes)
