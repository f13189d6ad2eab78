import random
from itertools import accumulate

import pytest

from tests.structured.shaping.wire import CODE, cut, random_text
from warmgate.structured.shaping.chunker import MOST_WHOLE, Chunker


def chunks(pieces, size=400):
    chunker = Chunker(size)
    return [chunk for piece in pieces for chunk in chunker.feed(piece, 0.0)] + chunker.drain()


@pytest.mark.parametrize(
    ("size", "marked"),
    [
        (16, f"Like so:\n¦\n{CODE}¦Done. ¦Yes."),
        (16, "1. ```sh\n   a. B\n   ```\n¦> ~~~\n> C. D\n> ~~~\n¦````\n```\nE. F\n````\n¦Go. ¦The end"),
        (16, "```\nnever closed. At all.\nNo."),
        (16, "```not a fence``` here.\n¦One. ¦Two."),
        (16, "| One. Two | Three. Four |\n¦|-|-|\n¦| Five. Six | Seven |\n¦\nOne. ¦Two."),
        (16, "Name | Note. More\n¦--- | ---\n¦One. Two and three | Four\n¦\nOne. ¦Two."),
        (16, "Run ¦`first. Second | third`¦ now. ¦Go."),
        (99, "P(A|B) is low. ¦So is |x|. ¦A stray ` mark. ¦Fine.\n"),
        (24, "When it is too long, ¦a sentence is cut at a ¦pause."),
        (16, "这是一个很长很长的句子，¦它没有办法放进一个块里面去。"),
        (16, f"{'x' * 16}¦{'x' * 16}¦x"),
    ],
)
def test_chunks_end_at_the_marks(size, marked):
    text = marked.replace("¦", "")
    assert chunks([text], size) == chunks(text, size) == marked.split("¦")


def test_chunks_join_to_the_text_however_it_arrives():
    chance = random.Random(2)
    for _ in range(600):
        text, size = random_text(chance), chance.choice((16, 40, 400))
        found = chunks([text], size)
        assert "".join(found) == text
        assert all(found)
        assert chunks(cut(text, chance, chance.choice((1, 4))), size) == found, text
        assert all(len(chunk) <= size or set(chunk) & set("`~|") or "|" in text for chunk in found)


def test_deadlines_lose_nothing_and_leave_nothing_overdue():
    chance = random.Random(3)
    for _ in range(400):
        text, chunker, found = random_text(chance), Chunker(40), []
        for now, piece in enumerate(cut(text, chance)):
            found += chunker.feed(piece, now) + chunker.release(now - 2)
            assert chunker.must_wait or chunker.held_since is None or chunker.held_since > now - 2
            if chance.random() < 0.05:
                found += chunker.drain()
        assert "".join(found + chunker.drain()) == text


def test_endless_code_is_cut_between_lines():
    found = chunks(["```\n", *["x = 1. Y = 2\n"] * 12_000, "```\nOne. Two."])
    assert [chunk[-1] for chunk in found] == ["\n", "\n", "\n", " ", "."]
    assert max(map(len, found)) <= MOST_WHOLE


@pytest.mark.parametrize("opening", ["", "```\n", "|", "`"])
@pytest.mark.parametrize("unit", ["x", " ", "`", ".", "\n"])
def test_little_is_held_of_a_text_with_no_end(opening, unit):
    chunker, pieces = Chunker(400), [opening, *[unit * 1000] * 70]
    sent = accumulate(sum(map(len, chunker.feed(piece, 0.0))) for piece in pieces)
    assert all(fed - gone <= MOST_WHOLE for fed, gone in zip(accumulate(map(len, pieces)), sent, strict=True))
