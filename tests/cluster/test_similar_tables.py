"""The tables in Valkey that hold similar questions and their evidence."""

import random

import pytest

from warmgate.core.labels import Label, Selector
from warmgate.stores.similar_store import QuestionRow


@pytest.fixture
async def link(join):
    return (await join()).valkey


@pytest.fixture
def tables(link):
    """They are imported late, since they need the extra."""
    from warmgate.stores.valkey import question_table

    return question_table


async def all_rows(table):
    rows, position = [], 0
    while True:
        page = await table.read(position)
        rows, position = rows + page.rows, page.position
        if page.is_last:
            return rows


def random_name(chance, letters):
    return "".join(chance.choices(letters, k=chance.randrange(5)))


def random_question(chance, number):
    label = Label(
        random_name(chance, "ab%\0"), random_name(chance, "aé[."), chance.choice([b"", b"\0a", b"\0b"])
    )
    vector = chance.choice([None, chance.randbytes(8)])
    return QuestionRow(
        b"%d" % number, b"context", "怎么\0?", *label, 600.0, 3, 0.5, vector and b"space", vector
    )


@pytest.mark.parametrize("seed", range(3))
async def test_valkey_purges_the_questions_that_a_selector_matches(link, tables, seed):
    chance, table = random.Random(seed), tables.QuestionTable(link, 10_000)
    held = {}
    for _ in range(25):
        fresh = [random_question(chance, chance.randrange(700)) for _ in range(120)]
        await table.write([tables.pack_question(each, 0) for each in fresh])
        held |= {each.stem: each for each in fresh}
        selector = Selector(
            chance.choice([None, "a*", random_name(chance, "ab%\0**")]),
            chance.choice([None, random_name(chance, "aé[.**")]),
            chance.choice([b"", b"\0", b"\0a"]),
            chance.choice([None, None, None, fresh[0].stem + b"p"]),
        )
        await table.purge(selector)
        held = {
            stem: each
            for stem, each in held.items()
            if not selector.matches(stem + b"p", Label(each.tenant, each.model, each.chain))
        }
        found = [tables.unpack_question(row._replace(seconds=600.0), 0) for row in await all_rows(table)]
        assert {each.stem: each for each in found} == held


async def test_a_damaged_row_is_no_question_and_stops_no_purge(link, tables):
    table, whole = (
        tables.QuestionTable(link, 100),
        tables.pack_question(random_question(random.Random(0), 0), 0),
    )
    await table.write(
        [whole._replace(id=b"%d" % end, value=whole.value[:end]) for end in range(len(whole.value))]
    )
    assert {tables.unpack_question(row, 0) for row in await all_rows(table)} == {None}
    await table.purge(Selector())
    assert all(len(row.value) < 12 for row in await all_rows(table))


async def test_a_reader_that_is_ahead_of_valkey_begins_anew(link, tables):
    table, row = tables.QuestionTable(link, 100), tables.Row(b"id", b"value", 600)
    await table.write([row])
    position = (await table.read(0)).position
    assert (await table.read(position)).rows == []
    assert [each.id for each in (await table.read(position + 1)).rows] == [b"id"]
