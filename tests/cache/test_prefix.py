import random

import pytest

from warmgate.cache import Branch, Cache, Label, Selector


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def chain(messages):
    return b"".join(message.encode() * 8 for message in messages)


def add(cache, tenant, model, messages, size=0, **options):
    key = f"{tenant}/{model}/{messages}".encode()
    assert cache.set(key, bytes(size), label=Label(tenant, model, chain(messages)), **options)
    return key


def found(cache, selector):
    return sorted(key.decode() for batch in cache.scan(selector) for key in batch)


def settle(cache):
    while cache.maintain():
        pass


@pytest.fixture
def cache():
    cache = Cache()
    for entry in ["a gpt sabcde", "a gpt sab", "a gpt sx", "a opus[1m] sab", "ab gpt t", "b gpt "]:
        add(cache, *entry.split(" "), size=100)
    return cache


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (Selector(tenant="b"), ["b/gpt/"]),
        (Selector(tenant="*b"), ["ab/gpt/t", "b/gpt/"]),
        (Selector(model="opus[1m]"), ["a/opus[1m]/sab"]),
        (Selector(prefix=chain("sa")), ["a/gpt/sab", "a/gpt/sabcde", "a/opus[1m]/sab"]),
        (Selector("a", "gpt", chain("sabcd")), ["a/gpt/sabcde"]),
        (Selector(prefix=chain("sabcdef")), []),
        (Selector(prefix=chain("sabcx")), []),
        (Selector("nobody", "gpt"), []),
        (Selector(tenant="a", key=b"a/gpt/sx"), ["a/gpt/sx"]),
        (Selector(tenant="b", key=b"a/gpt/sx"), []),
    ],
)
def test_scan_and_purge_find_the_same_entries(cache, selector, expected):
    assert found(cache, selector) == expected
    assert cache.purge(selector) == len(expected)
    assert (found(cache, selector), len(cache)) == ([], 6 - len(expected))


def test_purge_takes_pinned_entries_too(cache):
    cache.pin(b"b/gpt/")
    assert (cache.purge(Selector()), cache.stats().pinned) == (6, 0)


def test_a_shared_prefix_is_stored_once():
    def index_bytes(messages_for):
        cache = Cache(1 << 20)
        for number in range(90):
            add(cache, "t", "m", messages_for(chr(33 + number)))
        return cache.stats().index_bytes

    apart, shared = index_bytes(lambda own: own + "s" * 31), index_bytes(lambda own: "s" * 31 + own)
    assert apart - shared > 89 * 31 * 8


@pytest.mark.parametrize("seed", range(12))
def test_a_scan_yields_every_lasting_entry_once_whatever_happens_between_batches(seed):
    cache, rng = Cache(), random.Random(seed)
    labels = {}

    def add_one():
        key = rng.randbytes(8)
        labels[key] = Label(rng.choice("ab"), "m", chain(rng.choices("xyz", k=rng.randrange(9))))
        cache.set(key, b"", label=labels[key])

    for _ in range(3000):
        add_one()
    selector = Selector(prefix=chain("x" * (seed % 2)))
    at_start, seen, batches = dict(labels), [], 0
    for batch in cache.scan(selector):
        batches += 1
        assert all(selector.matches(key, labels[key]) for key in batch)
        seen += batch
        # Removing the branch that the scan stands in is the hardest case for it.
        around = Selector(*labels[batch[-1]]._replace(chain=labels[batch[-1]].chain[:32])) if batch else None
        for key, label in list(labels.items()):
            if rng.random() < 0.05 or (around and len(around.prefix) > 16 and around.matches(key, label)):
                cache.delete(key)
                del labels[key]
        for _ in range(150):
            add_one()
    assert batches > 2
    assert len(seen) == len(set(seen))
    assert {key for key in at_start if key in labels and selector.matches(key, labels[key])} <= set(seen)


def test_scattered_survivors_are_packed_under_a_running_scan_and_lose_nothing():
    clock, rng = Clock(), random.Random(1)
    cache = Cache(4 << 20, policy="lru", clock=clock)
    keys = [add(cache, f"{number % 50}", "m", f"{number:05}s", ttl=10) for number in range(8000)]
    survivors = rng.sample(keys, 600)
    assert cache.pin(survivors[0])
    assert all(cache.get(key) == b"" for key in survivors)
    kept = {key: cache.describe(key) for key in survivors}
    for key in set(keys) - set(kept):
        cache.delete(key)
    scattered, seen = cache.stats().index_bytes, []
    for batch in cache.scan(Selector()):
        seen += batch
        cache.maintain()
        cache.maintain()
    settle(cache)

    assert cache.stats().index_bytes < scattered / 2
    assert sorted(seen) == sorted(kept) == sorted(use.key for use in cache.drain_used(1000))
    assert {key: cache.describe(key) for key in kept} == kept
    assert all(found(cache, Selector(*info.label)) == [key.decode()] for key, info in kept.items())
    clock.now = 10
    settle(cache)
    assert len(cache) == 0


def test_a_scan_ends_when_the_cache_is_cleared():
    cache = Cache()
    for number in range(1000):
        cache.set(b"%d" % number, b"")
    batches = cache.scan(Selector())
    assert 0 < len(next(batches)) < 1000
    cache.clear()
    cache.set(b"new", b"")
    assert list(batches) == []


def test_usage_totals_each_tenant_and_model(cache):
    assert cache.usage(Selector(), 2) == [
        Branch("a", "gpt", b"", 3, 329),
        Branch("a", "opus[1m]", b"", 1, 114),
    ]


def test_usage_lists_the_forks_below_a_prefix(cache):
    def listed(messages):
        return [
            (branch.prefix, branch.entries)
            for branch in cache.usage(Selector("a", "gpt", chain(messages)), 9)
        ]

    assert listed("") == [(b"", 3), (chain("s"), 3)]
    assert listed("s") == [(chain("s"), 3), (chain("sab"), 2), (chain("sx"), 1)]
    assert listed("sabc") == [(chain("sabc"), 1), (chain("sabcde"), 1)]


def test_usage_finds_a_heavy_branch_among_thousands():
    cache = Cache(8 << 20, compress=False)
    add(cache, "t", "m", "h", size=20_000)
    for number in range(3000):
        cache.set(b"%d" % number, b"", label=Label("t", "m", b"%08d" % number))
    assert [branch.prefix for branch in cache.usage(Selector("t", "m"), 2)] == [b"", chain("h")]


def test_pruning_takes_idle_branches_and_spares_those_in_use_or_pinned():
    clock = Clock()
    cache = Cache(prune_idle=100, clock=clock)
    for messages in ["", "a", "ab", "ac", "i", "ij", "p"]:
        add(cache, "t", "m", messages)
    add(cache, "t", "m", "pq", pinned=True)
    clock.now = 99
    settle(cache)
    assert cache.get(b"t/m/ab") is not None
    assert len(cache) == 8

    clock.now = 101
    settle(cache)
    assert found(cache, Selector()) == ["t/m/a", "t/m/ab", "t/m/p", "t/m/pq"]
    clock.now = 200
    settle(cache)
    assert (found(cache, Selector()), cache.stats().pruned) == (["t/m/p", "t/m/pq"], 6)


@pytest.mark.parametrize("use", [Cache.get, Cache.pin, lambda cache, _: add(cache, "t", "m", "abc")])
def test_a_branch_that_is_used_during_a_sweep_is_spared(use):
    clock = Clock()
    cache = Cache(prune_idle=100, clock=clock)
    later_turn = add(cache, "t", "m", "ab")
    for number in range(3000):
        cache.set(b"%d" % number, b"")
    first_turn = add(cache, "t", "m", "a")
    clock.now = 100
    assert cache.maintain()
    use(cache, later_turn)
    settle(cache)
    assert (first_turn in cache, len(cache) <= 3) == (True, True)
