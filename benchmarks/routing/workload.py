"""The LLM traces, and what follows from a trace alone: the best reuse, and the size of its pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from types import MappingProxyType

from ..eviction.traces import llm_requests
from .replica import BLOCK_TOKENS, CACHE_BLOCKS, BlockCache

REPLICAS = 8
UTILISATION = 0.8
TRACES = MappingProxyType(
    {
        "mooncake_conversation": "mooncake_conversation.jsonl.gz",
        "mooncake_synthetic": "mooncake_synthetic.jsonl.gz",
        "agentic": "agentic.jsonl.xz",
    }
)


@dataclass(frozen=True)
class Request:
    at: float  # seconds into the trace
    blocks: Sequence[int]
    output_tokens: int


def load(trace: str) -> list[Request]:
    rows = sorted(llm_requests(TRACES[trace]), key=lambda row: row["timestamp"])
    return [Request(row["timestamp"] / 1000, row["hash_ids"], max(row["output_length"], 1)) for row in rows]


def block_count(requests: Sequence[Request]) -> int:
    return sum(len(request.blocks) for request in requests)


def ideal_reuse(requests: Sequence[Request]) -> float:
    """The share of blocks that one cache of the pool's summed size would reuse."""
    cache = BlockCache(REPLICAS * CACHE_BLOCKS)
    return sum(cache.use(request.blocks) for request in requests) / block_count(requests)


def prefill_rate(requests: Sequence[Request], utilisation: float = UTILISATION) -> float:
    """Tokens a second at which round robin keeps the replicas prefilling for this share of the time.

    That is the pool of an operator who has no prefix routing yet, and no contender is swamped in it.
    """
    caches = cycle([BlockCache(CACHE_BLOCKS) for _ in range(REPLICAS)])
    reused = sum(next(caches).use(request.blocks) for request in requests)
    return (block_count(requests) - reused) * BLOCK_TOKENS / (REPLICAS * requests[-1].at * utilisation)
