"""A model server's prefix cache and timing. There is no I/O here: time is an argument.

- The cache is an LRU of blocks. A prompt reuses its leading blocks, up to the first that is absent.
- Uncached blocks are prefilled one request at a time, in order of arrival. That yields the first token.
- Requests decode together. Each one's pace is set at its first token, by how many are decoding then.
"""

import heapq
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

BLOCK_TOKENS = 512
CACHE_BLOCKS = 4000
TOKEN_SECONDS = 0.02
SLOWDOWN_PER_REQUEST = 0.04
SPREAD = 0.25  # of the logarithm of an ordinary call's time, which puts its p99 at 1.8 times its median


class BlockCache:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._blocks: OrderedDict[int, None] = OrderedDict()

    def use(self, prompt: Sequence[int]) -> int:
        """Take in a prompt, and return how many of its leading blocks were there already."""
        held = self._blocks
        reused = next((at for at, block in enumerate(prompt) if block not in held), len(prompt))
        for block in reversed(prompt):  # so that a prompt is evicted from its end, as in vLLM
            held[block] = None
            held.move_to_end(block)
        while len(held) > self._capacity:
            held.popitem(last=False)
        return reused


@dataclass(frozen=True)
class Service:
    """What becomes of one request."""

    reused_blocks: int
    first_token_at: float
    ends_at: float


@dataclass
class Totals:
    requests: int = 0
    reused_blocks: int = 0
    prefilled_blocks: int = 0


class Replica:
    def __init__(self, prefill_rate: float, cache_blocks: int = CACHE_BLOCKS) -> None:
        """The rate is in tokens a second."""
        self.totals = Totals()
        self._block_seconds = BLOCK_TOKENS / prefill_rate
        self._cache = BlockCache(cache_blocks)
        self._prefill_ends_at = 0.0
        self._decode_ends: list[float] = []

    def admit(self, now: float, prompt: Sequence[int], output_tokens: int) -> Service:
        reused = self._cache.use(prompt)
        uncached = len(prompt) - reused
        self.totals.requests += 1
        self.totals.reused_blocks += reused
        self.totals.prefilled_blocks += uncached
        # Even a prompt that is wholly cached takes one step of the model.
        first_token_at = max(now, self._prefill_ends_at) + max(uncached * self._block_seconds, TOKEN_SECONDS)
        self._prefill_ends_at = first_token_at
        return Service(reused, first_token_at, self._decode(first_token_at, output_tokens - 1))

    def _decode(self, start: float, tokens: int) -> float:
        others = self._decode_ends
        while others and others[0] <= start:
            heapq.heappop(others)
        end = start + max(tokens, 0) * TOKEN_SECONDS * (1 + SLOWDOWN_PER_REQUEST * len(others))
        heapq.heappush(others, end)
        return end


class LongTailReplica:
    """A server with room to spare, on which a few calls are far slower, whatever they ask."""

    def __init__(self, random: Random, median_seconds: float, slow_share: float, slow_factor: float) -> None:
        self.totals = Totals()
        self._random, self._median_seconds = random, median_seconds
        self._slow_share, self._slow_factor = slow_share, slow_factor

    def admit(self, now: float, prompt: Sequence[int], output_tokens: int) -> Service:
        self.totals.requests += 1
        seconds = self._median_seconds * self._random.lognormvariate(0, SPREAD)
        if self._random.random() < self._slow_share:
            seconds *= self._slow_factor
        return Service(0, now + seconds, now + seconds)
