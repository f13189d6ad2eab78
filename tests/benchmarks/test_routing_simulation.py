"""The routing benchmark's replicas and prompts behave as described."""

import json
from itertools import pairwise
from random import Random

import pytest

from benchmarks.routing import workload
from benchmarks.routing.prompts import BLOCK_BYTES, Prompts, blocks_in
from benchmarks.routing.replica import (
    BLOCK_TOKENS,
    TOKEN_SECONDS,
    BlockCache,
    LongTailReplica,
    Replica,
    Totals,
)
from tests.support.needs import data_folder


def test_only_leading_blocks_are_reused() -> None:
    cache = BlockCache(10)
    assert [cache.use(prompt) for prompt in ([1, 2, 3], [1, 2, 4], [5, 2, 3], [1, 2, 3])] == [0, 2, 0, 3]


def test_the_oldest_prompt_is_evicted_from_its_end() -> None:
    cache = BlockCache(4)
    cache.use([1, 2, 3])
    cache.use([4, 5])
    assert cache.use([1, 2, 3]) == 2


def test_prefill_is_one_request_at_a_time_and_skips_what_is_cached() -> None:
    replica = Replica(prefill_rate=BLOCK_TOKENS)
    arrivals = ((0, [1, 2]), (0.5, [1, 2, 3]), (10, [4]))
    assert [replica.admit(at, prompt, 1).first_token_at for at, prompt in arrivals] == [2, 3, 11]
    assert replica.totals == Totals(requests=3, reused_blocks=2, prefilled_blocks=4)


def test_decoding_is_slower_in_company() -> None:
    replica = Replica(prefill_rate=1e6)
    services = [replica.admit(at, [1], 101) for at in (0, 0, 0, 100)]
    *together, alone = (service.ends_at - service.first_token_at for service in services)
    assert all(earlier < later for earlier, later in pairwise(together))
    assert alone == pytest.approx(100 * TOKEN_SECONDS)


def test_a_long_tail_has_its_share_of_slow_calls() -> None:
    replica = LongTailReplica(Random(1), median_seconds=1, slow_share=0.02, slow_factor=10)
    assert 160 < sum(replica.admit(0, [], 1).ends_at > 3.2 for _ in range(10_000)) < 240


def test_a_prompt_is_a_conversation_that_keeps_its_prefix_and_its_blocks() -> None:
    prompts = Prompts()
    short, long = prompts.body([0, 7], 5), prompts.body([0, 7, 123_456, 9], 5)
    document = json.loads(long)
    assert [each["role"] for each in document["messages"][:4]] == ["system", "user", "assistant", "user"]
    assert {len(each["content"]) for each in document["messages"][:4]} == {BLOCK_BYTES}
    assert short[: 2 * BLOCK_BYTES] == long[: 2 * BLOCK_BYTES]
    assert blocks_in(json.dumps(document, sort_keys=True, indent=1).encode()) == [0, 7, 123_456, 9]


def test_the_pool_is_sized_for_round_robin() -> None:
    # Each replica gets two requests for the one block, so it prefills that block once in 10 s.
    requests = [workload.Request(10, [1], 1)] * (2 * workload.REPLICAS)
    assert workload.prefill_rate(requests, utilisation=0.5) == BLOCK_TOKENS / 5


@pytest.mark.parametrize(
    ("trace", "percent"), [("mooncake_conversation", 33.2), ("mooncake_synthetic", 62.8), ("agentic", 92.3)]
)
def test_one_cache_matches_an_independent_simulation(trace: str, percent: float) -> None:
    data_folder("traces")
    assert round(workload.ideal_reuse(workload.load(trace)) * 100, 1) == percent
