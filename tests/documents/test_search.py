"""Searching by words and by vectors, on indexes built from small documents."""

from random import Random

import numpy as np
import pytest

from warmgate.documents.chunking import Strategy, chunk
from warmgate.documents.search import (
    Corpus,
    DenseCorpus,
    Hit,
    build_segment,
    fused,
    keywords_of,
    matrix_of,
    quantized,
    script_of,
    sections_of,
    shards,
)
from warmgate.documents.search.hits import best_rows
from warmgate.documents.structure import Block, Chunk, Document


def segment(*passages, in_one_section=False):
    """A chunk for each passage. Headings of punctuation alone part them, and add no term."""
    chunks, start = [], 0
    for number, passage in enumerate(passages):
        chunks.append(Chunk(start, start + len(passage), () if in_one_section else ("-" * (number + 1),)))
        start += len(passage) + 1
    return build_segment(Document("\n".join(passages), []), chunks)


def found(query, *passages, **options):
    return [passages[hit.chunk] for hit in Corpus([segment(*passages, **options)]).search(query, 10)]


OTHERS = ("The weather was mild all week.", "今天的天气很好。", "Nothing else happened.")


@pytest.mark.parametrize(
    ("query", "passage"),
    [
        ("Who is running the elections?", "She runs each election."),
        ("CAFE resume", "A café résumé."),
        ("final offer", "The ﬁnal oﬀer."),
        ("gpt4", "ＧＰＴ４ came out."),
        ("cooperate", "They co\u00adoperate."),
        ("退款政策是什么？", "本店的退款政策如下。"),
        ("猫", "我家有一只猫。"),
        ("redis", "我们使用Redis缓存。"),
        ("2024", "在2024年发布。"),
        ("МОСКВА", "Это Москва."),
        ("서울", "서울에서 살아요."),
        ("カメラ", "新しいカメラを買った。"),
    ],
)
def test_a_word_is_found_however_it_is_written(query, passage):
    assert found(query, *OTHERS, passage)[0] == passage


@pytest.mark.parametrize(
    ("query", "worse", "better"),
    [
        ("common rare", "common thing", "rare thing"),
        ("interest rate", "rate rises interest", "rises interest rate"),
        ("上海", "海上的船", "上海的船"),
        ("tax", "tax and many other long matters besides", "tax matters"),
    ],
)
def test_rare_words_phrases_and_short_chunks_rank_higher(query, worse, better):
    assert found(query, worse, better, "common ground here", "common sense there")[0] == better


def test_a_chunk_gains_from_its_neighbours_only_within_a_section():
    passages = ("Born in 1901.", *["Filler."] * 6, "Lovelace wrote notes.", "Born in 1815.")
    together = found("When was Lovelace born?", *passages, in_one_section=True)
    assert together.index("Born in 1815.") < together.index("Born in 1901.")
    assert "Filler." not in together
    apart = found("When was Lovelace born?", *passages)
    assert apart.index("Born in 1901.") < apart.index("Born in 1815.")


@pytest.mark.parametrize("slip", ["acommodation", "accommodattion", "accommadation", "accommodaiton"])
def test_one_slip_in_a_long_word_is_mended(slip):
    assert found(slip, *OTHERS, "Accommodation is free.") == ["Accommodation is free."]


@pytest.mark.parametrize("query", ["acomodation", "occommodation", "fret", "ab12346"])
def test_two_slips_a_first_letter_a_short_word_and_a_code_are_not_mended(query):
    assert found(query, "Accommodation is free at AB12345.") == []


def test_a_word_that_is_there_is_not_mended():
    assert found("desert", "The desert.", "A dessert.", "More dessert.") == ["The desert."]


def test_a_term_used_very_often_stays_in_its_chunk():
    assert [hit.chunk for hit in Corpus([segment("cat " * 40, "dog", "cat dog")]).search("cat", 5)] == [0, 2]


def test_headings_and_table_headers_are_searched():
    document = Document("Ten days.\n| 7 |", [])
    corpus = Corpus([build_segment(document, [Chunk(0, 9, ("Leave",)), Chunk(10, 15, (), "| salary |")])])
    assert [[hit.chunk for hit in corpus.search(word, 5)] for word in ("leave", "salary")] == [[0], [1]]


@pytest.mark.parametrize("query", ["", " ", "?!。", "unheard", "\ud800\x00", '" OR * NEAR(', "z" * 100_000])
def test_a_query_with_no_known_term_finds_nothing(query):
    assert found(query, *OTHERS) == []


def test_a_question_is_read_at_either_end_of_a_long_paste():
    paste = " ".join(f"w{number}" for number in range(20_000))
    assert found(f"{paste} weather?", *OTHERS) == found(f"Weather? {paste}", *OTHERS) == [OTHERS[0]]


def test_empty_files_keep_their_positions():
    assert Corpus([]).search("cat", 5) == Corpus([segment()]).search("cat", 5) == []
    corpus = Corpus([segment(), segment("dog", "cat"), segment(), segment("..."), segment("cat")])
    assert [hit[:2] for hit in corpus.search("cat", 5)] == [(1, 1), (4, 0)]
    assert corpus.search("cat", 0) == []


def test_a_filter_applies_before_the_best_are_chosen():
    corpus = Corpus([segment(*["cat"] * 500), segment("a cat among many other words")])
    assert [hit.file for hit in corpus.search("cat", 3, allowed=[1])] == [1]
    assert corpus.search("cat", 3, allowed=[]) == []


def test_a_score_says_how_much_of_the_query_was_found():
    corpus = Corpus([segment("red fox jumps", "red car stops", "blue sky above")])
    whole, part = corpus.search("red fox", 5)
    assert 1 >= whole.score > 0.8 > 0.5 > part.score > 0
    assert corpus.search("red fox in winter snow", 1)[0].score < whole.score


@pytest.mark.parametrize("shard_size", [40, 1 << 21])
def test_a_changed_corpus_equals_a_new_one_and_leaves_the_old_alone(monkeypatch, shard_size):
    monkeypatch.setattr(shards, "_MOST_POSTINGS", shard_size)
    random = Random(0)

    def phrase():
        return " ".join(f"w{random.randrange(30)}" for _ in range(random.randint(1, 6)))

    files, corpus = [], Corpus([])
    for _ in range(60):
        removed = random.sample(range(len(files)), min(random.randint(0, 2), len(files)))
        added = [
            segment(*(phrase() for _ in range(random.randint(0, 5))), in_one_section=True)
            for _ in range(random.randint(0, 3))
        ]
        files = [each for at, each in enumerate(files) if at not in removed] + added
        query, old = phrase(), corpus
        before, corpus = old.search(query, 20), old.with_changes(removed, added)
        assert corpus.search(query, 20) == Corpus(files).search(query, 20)
        assert old.search(query, 20) == before
    assert corpus.search(query, 20)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "no header"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: b"\xff" + data[1:], "version"),
    ],
)
def test_a_damaged_segment_names_the_cause(damage, cause):
    with pytest.raises(ValueError, match=cause):
        Corpus([damage(segment("some words"))])


def test_the_best_rows_are_those_of_a_full_sort():
    random = np.random.default_rng(0)
    for _ in range(200):
        scores = random.integers(-2, random.choice((1, 4, 1000)), random.integers(0, 5000)).astype(np.float32)
        count = int(random.integers(0, 30))
        expected = [row for row in np.argsort(-scores, kind="stable")[:count] if scores[row] > 0]
        assert best_rows(scores, count).tolist() == expected


def test_vectors_are_ranked_by_cosine_across_files():
    random = np.random.default_rng(1)
    files = [random.normal(size=(rows, 64)) for rows in (3, 5000, 0, 40, 7)]
    dense = DenseCorpus([None, *(matrix_of(list(map(quantized, rows)), 64) for rows in files)])
    for file, row in ((0, 2), (1, 4999), (3, 0), (4, 6)):
        query = files[file][row] + random.normal(size=64) / 3
        hits = dense.search(quantized(query), 5)
        cosine = query @ files[file][row] / np.linalg.norm(query) / np.linalg.norm(files[file][row])
        assert hits[0] == (file + 1, row, pytest.approx(cosine, abs=0.01))
        assert {hit.file for hit in dense.search(quantized(query), 5, allowed=[4])} == {4}


def test_vectors_that_are_missing_or_of_another_size():
    dense = DenseCorpus([matrix_of([None, quantized([1, 0]), quantized([-1, 0])], 2), None])
    asked = [Hit(0, 0, 1), Hit(0, 2, 1), Hit(1, 0, 1)]
    assert dense.search(quantized([1, 0]), 5, also=asked) == [(0, 1, pytest.approx(1)), (0, 2, 0)]
    assert dense.search(quantized([0, 0]), 5) == []
    with pytest.raises(ValueError, match="3 dimensions"):
        dense.search(quantized([1, 0, 0]), 5)
    with pytest.raises(ValueError, match="3 dimensions"):
        matrix_of([quantized([1, 0, 0])], 2)


def test_vectors_settle_doubts_and_add_what_words_missed():
    lexical = [Hit(0, 0, 0.9), Hit(0, 1, 0.41), Hit(0, 2, 0.4)]
    dense = [Hit(0, 2, 0.7), Hit(0, 3, 0.6), Hit(0, 0, 0.4), Hit(0, 1, 0.3)]
    assert [hit.chunk for hit in fused(lexical, dense)] == [0, 2, 1, 3]
    assert fused(lexical, []) == lexical
    assert [hit.chunk for hit in fused([], dense)] == [2, 3, 0, 1]


def test_a_file_whose_vectors_are_not_made_yet_is_not_held_back():
    assert fused([Hit(1, 0, 0.52), Hit(0, 0, 0.5)], [Hit(0, 0, 0.9)])[0].file == 1


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("Plain words.", "latin"),
        ("如何配置 Redis 缓存？", "han"),
        ("東京に行きます。", "kana"),
        ("Привет", "cyrillic"),
        ("12 + 3", ""),
    ],
)
def test_the_script_of_a_text(text, script):
    assert script_of(text) == script_of(text * 1000) == script


def test_sections_and_files_have_light_records():
    text = "# Refunds\n\nRefunds take a week, and refunds are free.\n\n# 请假\n\n请假的人要先请假。"
    second = text.index("# 请")
    blocks = [
        Block("heading", 0, 9, 1),
        Block("paragraph", 11, second - 2),
        Block("heading", second, second + 4, 1),
        Block("paragraph", second + 6, len(text)),
    ]
    document = Document(text, blocks, page_starts=[0, second])
    chunks = chunk(document, Strategy())
    records = [
        (each.headings, each.first_chunk, each.end_chunk, each.page, each.keywords[0])
        for each in sections_of(document, chunks)
    ]
    assert records == [(("Refunds",), 0, 1, 1, "refunds"), (("请假",), 1, 2, 2, "请假")]
    assert set(keywords_of(build_segment(document, chunks))[:2]) == {"refunds", "请假"}
