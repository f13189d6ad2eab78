"""Seeded keys, values and conversations."""

import random
from collections.abc import Iterator
from hashlib import blake2s

from warmgate.cache import Label

_OFFSETS = 1 << 16


def key(number: int) -> bytes:
    """A new object each time, as a request's key is: no cached hash, and no match by identity."""
    return blake2s(b"%d" % number).digest()


def random_keys(among: int, count: int, seed: int) -> list[bytes]:
    return [key(number) for number in random.Random(seed).choices(range(among), k=count)]


class Noise:
    """Incompressible values, each a separate object."""

    def __init__(self, largest: int) -> None:
        self._pool = random.Random(0).randbytes(largest + _OFFSETS)

    def value(self, number: int, size: int) -> bytes:
        return self._pool[number % _OFFSETS : number % _OFFSETS + size]


def conversations() -> Iterator[Label]:
    """Chats of one to six turns, two messages a turn, under 10 tenants, 3 models and 20 system prompts."""
    rng = random.Random(0)

    def link() -> bytes:
        return rng.randbytes(8).replace(b"\0", b"\1")  # the double-array trie ends a key at a zero byte

    prompts = [link() for _ in range(20)]
    while True:
        tenant, model = f"tenant-{rng.randrange(10)}", f"model-{rng.randrange(3)}"
        chain = rng.choice(prompts) + link()
        for _ in range(rng.randint(1, 6)):
            yield Label(tenant, model, chain)
            chain += link() + link()
