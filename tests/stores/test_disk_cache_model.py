"""Random calls, checked against a dictionary."""

import random

import pytest

from tests.stores.disk_support import MB, Clock, everything, key_of, opened, settle
from warmgate.core.labels import Label, Selector
from warmgate.stores.disk_cache import Record

KEYS = [key_of(index) for index in range(150)]
CHAINS = [b"", b"a" * 8, b"a" * 8 + b"\0" * 8, b"b" * 8]


class Model:
    """With `evicts`, the cache may also have forgotten any record that is not pinned."""

    def __init__(self, seed, evicts):
        self.random = random.Random(seed)
        self.evicts = evicts
        self.clock = Clock()
        self.records = {}

    def live(self):
        return {key: each for key, each in self.records.items() if each.expires_at > self.clock.now}

    def selector(self):
        pick = self.random.choice
        return Selector(
            pick([None, "a", "ab", "a*", "b?"]),
            pick([None, None, "m[1m]", "*[1m]", "n"]),
            pick([b"", *CHAINS]),
            pick([None, None, pick(KEYS)]),
        )

    def selected(self, selector):
        return [key for key, each in self.live().items() if selector.matches(key, each.label)]

    def put(self, cache):
        pick = self.random.choice
        value = self.random.randbytes(pick([0, 10, 900, 9000])) * pick([1, 1, 6])
        label = Label(pick(["a", "ab", "b?", "bb"]), pick(["m[1m]", "n"]), pick(CHAINS))
        stored = Record(
            pick(KEYS), value, self.clock.now + pick([-1, 5, 500, 5000]), 1.5, label, pick([0, 7])
        )
        self.records[stored.key] = stored
        cache.put(stored)

    def get(self, cache):
        key = self.random.choice(KEYS)
        found = cache.get(key).result()
        if found or not self.evicts:
            assert plain(found) == plain(self.live().get(key))

    def purge(self, cache):
        selector = self.selector()
        self.records = {
            key: each for key, each in self.records.items() if not selector.matches(key, each.label)
        }
        cache.purge(selector)

    def pin(self, cache):
        selector, pinned = self.selector(), self.random.random() < 0.4
        for key in self.selected(selector):
            self.records[key] = self.records[key]._replace(pinned=pinned)
        cache.set_pinned(selector, pinned)

    def note(self, cache):
        cache.note_use(
            [(key, self.clock.now, self.random.randrange(256)) for key in self.random.sample(KEYS, 9)]
        )

    def wait(self, _cache):
        self.clock.now += self.random.choice([1, 30])

    def list(self, cache):
        selector = self.selector()
        listed = sorted(each.key for each in cache.list(selector, 1000).result())
        assert listed == sorted(key for key in self.selected(selector) if key in listed or not self.evicts)

    def check_all(self, cache):
        settle(cache)
        found = {each.key: plain(each) for each in everything(cache)}
        assert found == {
            key: plain(each) for key, each in self.live().items() if key in found or not self.evicts
        }
        assert cache.stats().state == "ok"


def plain(record):
    return record and record._replace(frequency=0)


@pytest.mark.parametrize("evicts", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_cache_agrees_with_a_dictionary(tmp_path, caplog, seed, evicts):
    model = Model(seed, evicts)
    steps = [model.put, model.get, model.purge, model.pin, model.note, model.wait, model.list]
    for _ in range(4):
        with opened(tmp_path, MB // 2 if evicts else 64 * MB, model.clock) as cache:
            model.check_all(cache)
            for step in model.random.choices(steps, [50, 40, 2, 1, 2, 2, 1], k=700):
                step(cache)
            model.check_all(cache)
    assert not caplog.records
