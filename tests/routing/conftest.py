import random
from types import SimpleNamespace

import pytest

from warmgate.core.config.loading import load_config
from warmgate.routing.decisions import Decisions
from warmgate.routing.fleet import Fleet
from warmgate.routing.journey import STREAM, Journey
from warmgate.routing.lease import Outcome
from warmgate.routing.plans import Plan, Stage


class VirtualPool:
    """A pool with no sockets. A step's target is its member's place in the list."""

    def __init__(self, size, **routing):
        names = [f"u{number}" for number in range(size)]
        upstreams = {name: {"url": f"http://{name}.example/v1"} for name in names}
        models = {"m": {"targets": [{"upstream": name} for name in names]}}
        config = load_config({"upstreams": upstreams, "models": models, "routing": routing}, {})
        self.fleet = Fleet(random.Random(0).random, print, Decisions(lambda: 0.0, {}))
        self.fleet.configure(
            config, {name: SimpleNamespace(name=name, config=each) for name, each in config.upstreams.items()}
        )
        self.pool = self.fleet.served["m"].pool
        self.plan = Plan(
            stages=(Stage(self.pool, {member: at for at, member in enumerate(self.pool.members)}),)
        )
        self.now = 0.0
        self.wait(0)

    def wait(self, seconds):
        self.now += seconds
        self.fleet.check_deadlines(self.now)

    def begin(self, prompt):
        journey = Journey(self.plan, prompt, STREAM)
        return journey.first(self.now) or journey.next(self.now)

    def call(self, prompt, seconds=lambda target: 0.1):
        step = self.begin(prompt)
        self.wait(seconds(step.target))
        step.lease.on_answer(self.now)
        step.lease.end(self.now, Outcome.GOOD)
        return step.target


@pytest.fixture
def new_pool():
    return VirtualPool
