"""A journal gives every node the same changes in the same order, or tells it to start over."""

import asyncio
import random

import pytest

from tests.cluster.joining import until
from warmgate.stores.valkey import journal as journal_module
from warmgate.stores.valkey.errors import ValkeyDownError


class Reader:
    def __init__(self, node, length):
        self.link, self.journal = node.valkey, node.journal("test", length)
        self.seen, self.starts = [], 0

    async def start_over(self):
        self.seen, self.starts = [], self.starts + 1

    async def apply(self, entry):
        self.seen.append(entry.payload)


@pytest.fixture
def follow(join):
    async def new_reader(length=10_000, replay=False, **changes):
        reader = Reader(await join(**changes), length)
        await reader.journal.follow(reader, replay)
        return reader

    return new_reader


async def cut_off(reader, cable):
    cable.cut()
    await until(lambda: not reader.link.is_up)


async def test_a_node_that_was_cut_off_catches_up_and_is_heard(follow, valkey, new_cable):
    cable = new_cable(valkey)
    near, far = await follow(), await follow(valkey=cable.url)
    await cut_off(far, cable)
    assert await near.journal.publish(b"a") == 1
    with pytest.raises(ValkeyDownError):
        await far.journal.publish(b"b")
    assert not far.journal.is_current
    cable.mend()
    await until(lambda: near.seen == far.seen == [b"a", b"b"] and far.journal.is_current)
    assert (near.starts, far.starts) == (1, 1)


async def test_a_newcomer_may_replay_what_is_left(follow):
    first = await follow(3)
    for number in range(5):
        await first.journal.publish(b"%d" % number)
    replaying, plain = await follow(3, replay=True), await follow(3)
    assert (replaying.seen, replaying.journal.known_from) == ([b"2", b"3", b"4"], 2)
    assert (plain.seen, plain.journal.known_from) == ([], 5)


async def test_a_trimmed_stream_makes_only_the_late_start_over(follow, valkey, new_cable):
    cable = new_cable(valkey)
    near, far = await follow(2), await follow(2, valkey=cable.url)
    await cut_off(far, cable)
    for _ in range(3):
        await near.journal.publish(b"a")
    cable.mend()
    await until(lambda: far.journal.is_current)
    assert (near.starts, far.starts, far.journal.epoch) == (1, 2, near.journal.epoch)


async def test_a_burst_longer_than_the_stream_is_all_sent(follow):
    reader = await follow(2)
    await asyncio.gather(*(reader.journal.publish(b"a") for _ in range(300)))
    assert reader.journal.position == 300


@pytest.mark.parametrize("has_snapshot", [False, True])
async def test_lost_data_begins_an_epoch_for_all(follow, new_valkey, has_snapshot):
    server = new_valkey()
    reader = await follow(valkey=server.url)
    await reader.journal.publish(b"saved")
    if has_snapshot:
        server.client.save()
    await reader.journal.publish(b"lost")
    epoch = reader.journal.epoch
    server.restart()
    await until(lambda: reader.starts == 2 and reader.journal.is_current)
    newcomer = await follow(valkey=server.url, replay=True)
    assert (newcomer.seen, newcomer.journal.epoch) == ([], reader.journal.epoch)
    assert reader.journal.epoch != epoch


async def test_a_lost_entry_is_noticed_though_another_has_its_place(follow, new_valkey, new_cable):
    cable = new_cable(server := new_valkey())
    witness = await follow(valkey=cable.url)
    server.client.save()
    await witness.journal.publish(b"lost")
    await cut_off(witness, cable)
    server.restart()
    other = await follow(valkey=server.url)
    assert await other.journal.publish(b"in its place") == witness.journal.position
    cable.mend()
    await until(lambda: witness.starts == other.starts == 2)


async def test_an_outbox_that_overflows_makes_all_start_over(follow, valkey, new_cable, monkeypatch):
    monkeypatch.setattr(journal_module, "MAX_UNSENT", 2)
    cable = new_cable(valkey)
    near, far = await follow(replay=True), await follow(valkey=cable.url)
    await cut_off(far, cable)
    for payload in (b"a", b"b", b"c"):
        far.journal.tell(payload)
    cable.mend()
    await until(lambda: near.seen == [b"b", b"c"])
    assert near.starts == 2


async def test_a_full_valkey_still_takes_entries(follow, new_valkey):
    reader = await follow(valkey=new_valkey("maxmemory 1").url)
    assert await reader.journal.publish(b"a") == 1


async def test_all_see_one_order_whatever_is_cut(follow, valkey, new_cable):
    chance, cables = random.Random(7), [new_cable(valkey) for _ in range(3)]
    readers = [await follow(valkey=cable.url) for cable in cables]
    told = [[], [], []]
    for step in range(600):
        readers[at := chance.randrange(3)].journal.tell(payload := b"%d-%d" % (at, step))
        told[at].append(payload)
        await asyncio.sleep(chance.choice([0, 0, 0.002]))
        if step % 100 == 50:
            cables[at].cut()
            cables[at].mend()
    await until(lambda: all(len(reader.seen) >= 600 for reader in readers))
    assert readers[0].seen == readers[1].seen == readers[2].seen
    assert [[each for each in readers[0].seen if each.startswith(b"%d" % at)] for at in range(3)] == told
    assert [reader.starts for reader in readers] == [1, 1, 1]
