"""Who runs next, with an encoder that finishes a slice only when the test lets it."""

import asyncio
import threading
from contextlib import ExitStack

import pytest

from tests.engines.embedding.tiny_bert import np, write_model
from tests.engines.harness import until
from warmgate.core.errors import ApiError
from warmgate.engines.embedder import Encoder
from warmgate.engines.embedding.scheduler import Scheduler
from warmgate.engines.limits import EMBEDDING_CALLS, SLICE_TOKENS, WAITING_INPUTS

BULK = [[4] * 8] * 40
OTHER_BULK = [[5] * 8] * 40


class HeldEncoder(Encoder):
    def __init__(self, folder):
        super().__init__(folder)
        self.slices = []
        self.released = threading.Event()

    def embed(self, tokens):
        self.slices.append([ids[0] for ids in tokens])
        self.released.wait()
        return super().embed(tokens)


@pytest.fixture
def encoder(tmp_path):
    encoder = HeldEncoder(write_model(tmp_path / "model"))
    yield encoder
    encoder.released.set()


async def behind_a_slice(encoder, first, *others):
    scheduler = Scheduler(encoder)
    calls = [asyncio.create_task(scheduler.embed(first))]
    await until(lambda: encoder.slices)
    calls += [asyncio.create_task(scheduler.embed(tokens)) for tokens in others]
    await asyncio.sleep(0)
    return calls


async def test_small_calls_overtake_a_large_one_and_run_together_by_length(encoder):
    asked = [BULK, [[6, 2]], [[7, 9, 2], [8, 2]], [[9, 9, 2]]]
    calls = await behind_a_slice(encoder, *asked)
    encoder.released.set()
    answers = await asyncio.gather(*calls)
    bulk_slice = [4] * (SLICE_TOKENS // 8)
    assert encoder.slices == [bulk_slice, [6, 8], [7, 9], *[bulk_slice] * 4]
    assert all(np.array_equal(got, encoder.embed(tokens)) for got, tokens in zip(answers, asked, strict=True))


async def test_large_calls_take_turns(encoder):
    calls = await behind_a_slice(encoder, BULK, OTHER_BULK)
    encoder.released.set()
    await asyncio.gather(*calls)
    assert [each[0] for each in encoder.slices] == [4, 5] * 5


async def test_callers_that_left_are_dropped(encoder):
    *leaving, staying = await behind_a_slice(encoder, BULK, [[6, 2]], OTHER_BULK)
    for call in leaving:
        call.cancel()
    encoder.released.set()
    await staying
    assert [each[0] for each in encoder.slices] == [4, *[5] * 5]


async def test_a_failed_slice_fails_only_its_calls(encoder):
    failing, sound = await behind_a_slice(encoder, [[999] * 8] * 40, [[6, 2]])
    encoder.released.set()
    with pytest.raises(ApiError, match="The local model failed"):
        await failing
    assert len(await sound) == 1


def test_the_queue_is_bounded_and_bulk_work_leaves_room_for_queries(encoder):
    scheduler = Scheduler(encoder)
    for _ in range(2):
        with ExitStack() as held:
            held.enter_context(scheduler.place(WAITING_INPUTS))
            with pytest.raises(ApiError, match="queue is full"):
                held.enter_context(scheduler.place(2))
            for _ in range(EMBEDDING_CALLS - 1):
                held.enter_context(scheduler.place(1))
            with pytest.raises(ApiError, match="queue is full"):
                held.enter_context(scheduler.place(1))
