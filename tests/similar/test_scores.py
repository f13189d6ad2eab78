import random
from itertools import pairwise
from xml.etree import ElementTree

import pytest

from warmgate.similar.evaluation.pairs import Pair
from warmgate.similar.evaluation.plots import svg_plot, text_plot
from warmgate.similar.evaluation.scores import Outcome, Tally, score

SVG = "{http://www.w3.org/2000/svg}"
CASES = [
    (True, None, Outcome("exact", 1.0, True)),
    (True, "typo", Outcome("fuzzy", 0.7, False)),
    (True, "reworded", Outcome(None, 0.9, True)),
    (True, "reworded", Outcome(None, None, True)),
    (False, "number", Outcome(None, 0.99, False)),
    (False, "topic", Outcome(None, 0.9, True)),
    (False, "topic", Outcome("normalized", 0.85, True)),
]


def scored(cases=CASES, threshold=0.9):
    pairs = [Pair("a", "b", same, kind) for same, kind, _ in cases]
    return score(pairs, [outcome for _, _, outcome in cases], threshold)


def counts(rows):
    return {name: (tally.right, tally.wrong) for name, tally in rows.items()}


def test_tiers_add_up_and_plain_cosine_stands_alone():
    scores = scored()
    assert counts(scores.tiers) == {
        "exact": (1, 0),
        "normalized": (1, 1),
        "fuzzy": (2, 1),
        "semantic": (3, 2),
    }
    assert counts(scores.plain) == {"cosine 0.8": (2, 3), "cosine 0.9": (2, 2)}
    last = scores.tiers["semantic"]
    assert (last.served, last.recall, last.wrong_share, last.different_served) == (5, 0.75, 0.4, 2 / 3)
    assert last.wrong_bound == pytest.approx(0.8107, abs=1e-4)
    assert [hit.tier for hit in scores.wrong_hits] == ["normalized", "semantic"]
    assert scores.by_kind["reworded"]["semantic"] == Tally(1, 0, 2, 0)


def test_a_share_of_nothing_is_not_zero():
    empty = Tally(0, 0, 0, 0)
    assert {empty.recall, empty.wrong_share, empty.wrong_bound, empty.different_served} == {None}


def test_without_an_embedder_or_kinds_their_rows_are_left_out():
    scores = scored([(True, None, Outcome("fuzzy", None, False))], None)
    assert list(scores.tiers) == ["exact", "normalized", "fuzzy"]
    assert not any([scores.plain, scores.by_kind, scores.guarded_curve, scores.plain_curve])


def test_each_point_of_a_curve_is_what_its_threshold_would_serve():
    chance = random.Random(1)
    tiers = [None, None, "fuzzy"]
    outcomes = [Outcome(chance.choice(tiers), n % 21 / 20, chance.random() < 0.7) for n in range(400)]
    cases = [(chance.random() < 0.5, None, outcome) for outcome in outcomes]
    scores = scored(cases)
    assert len(scores.guarded_curve) == 21
    for point in scores.guarded_curve:
        assert point.tally == scored(cases, point.threshold).tiers["semantic"]
    assert {point.threshold: point.tally for point in scores.plain_curve}[0.8] == scores.plain["cosine 0.8"]


def test_the_text_plot_puts_a_tier_at_its_recall():
    lines = text_plot(scored()).splitlines()
    assert next(line for line in lines if line.startswith("  25% |")).startswith("  25% |E")
    assert "S" in next(line for line in lines if line.startswith("  75% |"))
    assert "  S semantic    75.0% recall, 40.0% wrong" in lines
    assert all(line.isascii() and len(line) <= 80 for line in lines)


@pytest.mark.parametrize("cases", [CASES, CASES[:1], CASES[3:4], CASES[4:], []])
def test_the_image_is_well_formed_and_its_labels_never_overlap(cases):
    scores = scored(cases)
    image = ElementTree.fromstring(svg_plot(scores, "<问题> & \0more"))
    assert image.find(f"{SVG}title").text == "<问题> & more"
    names = scores.tiers | scores.plain
    levels = sorted(int(text.get("y")) for text in image.iter(f"{SVG}text") if text.text in names)
    assert len(levels) == len(names) == len(image.findall(f"{SVG}circle"))
    assert all(lower - upper >= 32 for upper, lower in pairwise(levels))
    assert all(name in text_plot(scores) for name in names)
