"""The small machines behind routing, each against its rule."""

from random import Random

import pytest

from warmgate.core.config.routing import BreakerConfig
from warmgate.routing.breaker import Breaker
from warmgate.routing.prefixes import Prefixes
from warmgate.routing.recent import Recent
from warmgate.routing.significance import chance_of_so_large, chance_of_so_many
from warmgate.routing.speeds import Speeds


@pytest.fixture
def prefixes():
    table = Prefixes()
    table.size_for(1)
    return table


@pytest.mark.parametrize("seed", range(5))
def test_the_deepest_holders_are_those_of_a_plain_trie(prefixes, seed):
    random, bits = Random(seed), [prefixes.new_bit() for _ in range(4)]
    held = {bit: set() for bit in bits}
    for _ in range(300):
        turns = tuple(random.choices(range(3), k=random.randrange(7)))
        path = [hash(turns[: at + 1]) for at in range(len(turns))]
        depths = {
            bit: len(held[bit].intersection(path)) for bit in random.sample(bits, random.randrange(1, 5))
        }
        deepest = max(depths.values())
        holders = sum(bit for bit, depth in depths.items() if depth == deepest)
        assert prefixes.deepest(path, sum(depths)) == (deepest, holders)
        bit = random.choice(list(depths))
        prefixes.add(path, bit, depths[bit])
        held[bit].update(path)


def test_prefixes_are_bounded_and_one_in_use_is_kept(prefixes):
    bit, kept = prefixes.new_bit(), [-1, -2, -3]
    for start in range(0, 200_000, 100):
        prefixes.add(range(start, start + 100), bit, 0)
        if start % 10_000 == 0:
            assert prefixes.deepest(kept, bit)[0] == (3 if start else 0)
            prefixes.add(kept, bit, 3 if start else 0)
    assert len(prefixes) < 41_000
    assert prefixes.deepest(range(100), bit)[0] == 0


def test_a_bit_is_used_again_only_when_its_prefixes_have_gone(prefixes):
    bit = prefixes.new_bit()
    prefixes.add([1, 2], bit, 0)
    prefixes.retire(bit)
    prefixes.age()
    assert prefixes.new_bit() != bit
    prefixes.age()
    assert (prefixes.new_bit(), prefixes.deepest([1, 2], bit)[0]) == (bit, 0)


def test_a_generation_that_has_just_begun_is_not_aged():
    table = Recent(2)
    for key in (1, 2, 3):
        table.put(key, key)
    table.age()
    assert table.get(1) == 1
    table.age()
    assert (table.get(1), table.get(3)) == (0, 3)


@pytest.mark.parametrize(("chance", "share"), [(0, 1), (1, 0.8)])
def test_a_breakers_wait_doubles_to_its_limit_with_jitter(chance, share):
    breaker, now, waits = Breaker(BreakerConfig(failures=2, open_for=5, max_open_for=30)), 0, []
    breaker.on_failure(now, chance, False)
    assert breaker.state(now) == "closed"
    for is_probe in (False, True, True, True, True):
        breaker.on_failure(now, chance, is_probe)
        assert (breaker.state(now), breaker.state(breaker.due_at)) == ("open", "half-open")
        waits.append(breaker.due_at - now)
        now = breaker.due_at
    assert waits == pytest.approx([share * seconds for seconds in (5, 10, 20, 30, 30)])


def test_a_target_that_got_the_long_prompts_does_not_look_slow():
    speeds, random = Speeds(), Random(0)
    for at in range(200):
        for member, longest, pace in (("short", 2000, 1), ("long", 40_000, 1), ("slow", 2000, 3)):
            work = random.randrange(longest)
            speeds.add(member, at / 10, pace * (0.1 + work / 10_000), work)
    assert speeds.slowness["long"] == pytest.approx(speeds.slowness["short"], rel=0.1)
    assert speeds.slowness["slow"] == pytest.approx(3 * speeds.slowness["short"], rel=0.1)


def test_the_chances_are_those_of_the_textbook():
    assert chance_of_so_many(4, 4, 0, 4) == pytest.approx(1 / 70)  # the lady who tasted tea
    assert chance_of_so_many(3, 4, 1, 4) == pytest.approx(17 / 70)
    assert chance_of_so_large(range(20), range(20)) == pytest.approx(0.5)
    assert chance_of_so_large(range(20, 40), range(20)) < 1e-7
