"""Chunks are verbatim slices that lose nothing, follow structure, and stay put when the text is edited."""

from itertools import pairwise
from random import Random

import numpy as np
import pytest

from warmgate.documents.chunking import (
    KINDS,
    Strategy,
    chunk,
    chunk_by_similarity,
    estimated_tokens,
    indexed_text,
    quality,
    units_of,
)
from warmgate.documents.structure import Block, Chunk, Document


def document_of(*parts):
    """A part is a paragraph, or is told by its first characters: `#`, `|`, three backticks or `$$`."""
    blocks, start = [], 0
    for part in parts:
        kind = {"#": "heading", "|": "table", "`": "code", "$": "formula"}.get(part[0], "paragraph")
        level = len(part) - len(part.lstrip("#"))
        header_end = start + part.index("\n") + 1 if kind == "table" else 0
        blocks.append(Block(kind, start, start + len(part), level, header_end))
        start += len(part) + 2
    return Document("\n\n".join(parts), blocks)


def sentence(random, language="en"):
    count = random.randint(4, 35)
    if language == "zh":
        return "".join(chr(0x4E00 + random.randrange(3000)) for _ in range(count * 2)) + random.choice(
            "。。！？"
        )
    words = ("".join(random.choices("bdklmnrst", k=2)) + "a" * random.randint(2, 5) for _ in range(count))
    return " ".join(words).capitalize() + random.choice("..!?")


def joined(sentences, language="en"):
    return ("" if language == "zh" else " ").join(sentences)


def paragraph(random, language="en", most=8):
    return joined([sentence(random, language) for _ in range(random.randint(1, most))], language)


def table(rows):
    return "| item | count |\n" + "\n".join(f"| item number {row} | {row * 7} |" for row in range(rows))


def code(lines):
    return "```\ndef run():\n" + "".join(f"    step({line}). Then(x)\n" for line in range(lines)) + "```"


def cut(document, strategy):
    if strategy.kind != "similarity":
        return chunk(document, strategy)
    vectors = np.random.default_rng(0).normal(size=(len(units_of(document)), 8))
    return chunk_by_similarity(document, strategy, vectors)


def texts(document, strategy=None):
    return [document.text[each.start : each.end] for each in cut(document, strategy or Strategy())]


def assert_sound(document, strategy):
    chunks, text, reached = cut(document, strategy), document.text, 0
    has_whole_blocks = strategy.kind == "structure" and any(
        block.kind in ("table", "code", "formula") for block in document.blocks
    )
    for each in chunks:
        piece = text[each.start : each.end]
        assert piece.strip() == piece != ""
        assert indexed_text(document, each).endswith(piece)
        assert estimated_tokens(piece) <= strategy.most_tokens * (2 if has_whole_blocks else 1)
        assert not text[reached : each.start].strip()
        assert each.end > reached
        assert strategy.shared_tokens or each.start >= reached
        reached = each.end
    assert not text[reached:].strip()
    assert all(one.start <= other.start for one, other in pairwise(chunks))


@pytest.mark.parametrize("kind", KINDS)
def test_any_document_is_covered_by_slices_within_the_size(kind):
    for seed in range(60):
        random = Random(seed)
        makers = (
            lambda random: paragraph(random, random.choice(("en", "zh")), 20),
            lambda random: "#" * random.randint(1, 6) + " " + sentence(random),
            lambda random: (
                "x" + "".join(random.choices("ab .!\n\t，。中😀\u3000\"'(", k=random.randint(1, 900)))
            ),
            lambda random: "x" * random.randint(1, 3000),
            lambda random: table(random.randint(1, 90)),
            lambda random: code(random.randint(1, 90)),
        )[: random.choice((4, 6))]
        document = document_of(*(random.choice(makers)(random) for _ in range(random.randint(1, 12))))
        size = random.choice((16, 40, 100, 250, 800))
        assert_sound(document, Strategy(kind, size, random.choice((None, 0, size // 5, size // 2))))


ODD_TEXTS = {
    "empty": "",
    "blank": " \n\t\u3000" * 2000,
    "one letter": "a",
    "no spaces": "a" * 20_000,
    "no stops": "word " * 4000,
    "no Chinese stops": "字" * 5000,
    "only stops": ".!?。" * 2000,
    "a wide gap": "One." + " " * 9000 + "Two.",
    "many lines": "a\n" * 5000,
    "unclosed quotes": "“(「" * 2000,
    "surrogates and controls": "\ud800 \x00 \U0001f600. " * 500,
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ODD_TEXTS)
def test_odd_texts_lose_nothing(kind, name):
    text = ODD_TEXTS[name]
    assert_sound(Document(text, []), Strategy(kind))
    for block in ("heading", "table", "code"):
        assert_sound(Document(text, [Block(block, 0, len(text), 1, len(text) // 2)]), Strategy(kind))


@pytest.mark.parametrize("kind", ["structure", "sentence", "recursive", "similarity"])
@pytest.mark.parametrize("language", ["en", "zh"])
def test_sentences_stay_whole(kind, language):
    random = Random(1)
    groups = [[sentence(random, language) for _ in range(random.randint(1, 25))] for _ in range(40)]
    pieces = texts(document_of(*(joined(group, language) for group in groups)), Strategy(kind))
    assert all(any(each in piece for piece in pieces) for group in groups for each in group)


def test_abbreviations_and_wrapped_lines_are_not_cut():
    line = "Dr. Lee of the U.S. Navy paid $3.50 for\nFig. 2, e.g. on Jan. 5 of the year {}."
    pieces = texts(document_of(" ".join(map(line.format, range(1900, 2000)))))
    assert len(pieces) > 5
    assert all(piece.startswith("Dr. Lee") for piece in pieces)


def test_each_chunk_has_the_headings_over_it():
    document = document_of(
        *("Before.", "# Guide", "## Install", "Run it.", "### Linux", "Use apt.", "## 使用", "打开它。")
    )
    chunks = chunk(document, Strategy())
    assert [(each.headings, document.text[each.start : each.end]) for each in chunks] == [
        ((), "Before."),
        (("Guide", "Install"), "# Guide\n\n## Install\n\nRun it."),
        (("Guide", "Install", "Linux"), "### Linux\n\nUse apt."),
        (("Guide", "使用"), "## 使用\n\n打开它。"),
    ]
    assert indexed_text(document, chunks[2]).startswith("Guide > Install > Linux\n")


def test_deep_sections_have_smaller_chunks():
    random = Random(2)
    body = joined(sentence(random) for _ in range(400))
    headings = [f"{'#' * level} Title" for level in range(1, 5)]
    assert len(texts(document_of(*headings, body))) > len(texts(document_of(headings[0], body)))


@pytest.mark.parametrize(
    "block", [table(3), table(55), code(3), code(60), "$$\n" + "a + b. C\n" * 120 + "$$"]
)
def test_tables_code_and_formulas_stay_together_with_their_lead(block):
    for seed in range(30):
        random = Random(seed)
        document = document_of(paragraph(random), "It is as follows:", block, paragraph(random))
        assert any(f"It is as follows:\n\n{block}" in piece for piece in texts(document))


@pytest.mark.parametrize("kind", ["structure", "sentence", "recursive", "similarity"])
def test_a_split_table_keeps_its_rows_and_repeats_its_header(kind):
    rows = table(400)
    document = document_of(rows, "# After", "The end.")
    chunks = cut(document, Strategy(kind))
    inside = [each for each in chunks if each.start < len(rows)]
    assert len(inside) > 5
    assert all(indexed_text(document, each).count("| item | count |") == 1 for each in inside)
    assert set(rows.split("\n")) <= {
        line for piece in texts(document, Strategy(kind)) for line in piece.split("\n")
    }
    assert not any(each.table_header for each in chunks[len(inside) :])


def test_long_code_is_cut_between_lines():
    lines = [line.strip() for piece in texts(document_of(code(500))) for line in piece.split("\n")]
    assert lines == [line.strip() for line in code(500).split("\n")]


@pytest.mark.parametrize("strategy", [Strategy("window"), Strategy.static(200, 100)])
def test_neighbours_overlap_by_no_more_than_was_asked(strategy):
    random = Random(3)
    document = document_of(joined(sentence(random) for _ in range(200)))
    for one, other in pairwise(chunk(document, strategy)):
        assert 0 < estimated_tokens(document.text[other.start : one.end]) <= strategy.shared_tokens


def test_similarity_cuts_where_the_subject_changes():
    cats, tax = joined(["Cats purr when they rest."] * 8), joined(["Tax is due in the spring."] * 8)
    document = document_of(f"{cats} {tax}")
    vectors = [bytes([100, 0] if "Cats" in unit else [0, 100]) for unit in units_of(document)]
    chunks = chunk_by_similarity(document, Strategy("similarity", 80), vectors)
    assert [document.text[each.start : each.end] for each in chunks] == [cats, tax]
    with pytest.raises(ValueError, match="16 units"):
        chunk_by_similarity(document, Strategy("similarity"), vectors[1:])
    with pytest.raises(ValueError, match="needs vectors"):
        chunk(document, Strategy("similarity"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("magic",), "must be one of"),
        (("window", 0), "size must be"),
        (("window", 10**6), "size must be"),
        (("window", 100, 51), "overlap must be"),
        (("window", 100, -1), "overlap must be"),
    ],
)
def test_a_bad_strategy_names_the_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Strategy(*arguments)


def test_quality_counts_cut_sentences_and_names():
    document = document_of("We met Ada Lovelace there. 他读了《红楼梦》。")
    middle, end = document.text.index(" Lovelace"), len(document.text)
    whole = quality(document, [Chunk(0, end)])
    assert (whole.whole_sentences, whole.cut_names, whole.sentences, whole.names) == (1, 0, 2, 2)
    halves = quality(document, [Chunk(0, middle), Chunk(middle + 1, end)])
    assert (halves.whole_sentences, halves.cut_names) == (0.5, 0.5)


def indexed(groups, language):
    document = document_of(*(joined(group, language) for group in groups if group))
    return {indexed_text(document, each) for each in chunk(document, Strategy())}


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("most_sentences", [1, 4, 12, 40])
def test_editing_a_paragraph_changes_at_most_four_chunks(language, most_sentences):
    """There are no headings, which would stop a change from spreading."""
    random = Random(most_sentences)
    groups = [
        [sentence(random, language) for _ in range(random.randint(1, most_sentences))]
        for _ in range(400 // most_sentences)
    ]
    before = indexed(groups, language)
    assert len(before) > 30
    for _ in range(100):
        edited = [list(group) for group in groups]
        group = random.choice(edited)
        at = random.randrange(len(group))
        group[at : at + random.randint(0, 2)] = [
            sentence(random, language) for _ in range(random.randint(0, 2))
        ]
        assert len(indexed(edited, language) - before) <= 4


def test_replacing_adding_or_removing_a_paragraph_changes_at_most_four_chunks():
    random = Random(5)
    groups = [[paragraph(random, most=5)] for _ in range(120)]
    before = indexed(groups, "en")
    for _ in range(200):
        at, new = random.randrange(len(groups)), [[paragraph(random, most=5)]] * random.randint(0, 1)
        assert len(indexed(groups[:at] + new + groups[at + random.randint(0, 1) :], "en") - before) <= 4


def test_an_edit_stays_local_among_paragraphs_that_all_begin_alike():
    opening = "Subject to the terms and the conditions of this agreement, the supplier shall deliver lot"
    groups = [[f"{opening} {number}."] for number in range(300)]
    before = indexed(groups, "en")
    for at in range(0, 300, 7):
        edited = [*groups[:at], [*groups[at], paragraph(Random(at), most=3)], *groups[at + 1 :]]
        assert len(indexed(edited, "en") - before) <= 4
