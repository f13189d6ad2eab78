import pytest

from warmgate.similar.text import TypoIndex
from warmgate.similar.text.typo_index import MOST_CANDIDATES


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("How do I renew my passport?", "How do I renew my pasport?"),
        ("How do I renew my passport?", "How do I renew my passprot?"),
        ("How do I renew my passport?", "How do I renew my passpprt?"),
        ("What is the speed of sound?", "Waht is teh speed of sound?"),
        ("Recommend a quiet keyboard", "Reccomend a quiet keyboard"),
        ("What is the speed of sound?", "What is thespeed of sound?"),
        ("如何申请退款", "如何伸请退款"),
        ("怎么设置路由器", "怎么设置路油器"),
        ("高血压怎么办", "高雪压怎么办"),
        ("怎么跑得更快", "怎么跑地更快"),
    ],
)
def test_typos_are_forgiven_either_way(tier_of, stored, asked):
    assert tier_of(stored, asked) == tier_of(asked, stored) == "fuzzy"


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("How do I write a business plan?", "How do I write a business loan?"),
        ("How hot is the desert?", "How hot is the dessert?"),
        ("What happened in 1989?", "What happened in 1998?"),
        ("Name fifteen birds", "Name fiften birds"),
        ("When was Kristen born?", "When was Kirsten born?"),
        ("how big is slovakia", "how big is slovakai"),
        ("how does sharing work", "how does sharding work"),
        ("what is a burrow", "what is a burow"),
        ("What does necessary mean?", "What does neccessary mean?"),
        ("How do I renew my passport quickly?", "How do I rennew my pasport quikly?"),
        ("定金能退吗", "订金能退吗"),
        ("公民有哪些权利", "公民有哪些权力"),
        ("李明是谁", "李鸣是谁"),
        ("哪里可以买黄金", "哪里可以卖黄金"),
    ],
)
def test_real_words_numbers_names_and_three_slips_are_no_typos(rules, stored, asked):
    one, other = rules.read(stored), rules.read(asked)
    assert rules.typo_score(one, other) is rules.typo_score(other, one) is None


def test_more_slips_score_lower(rules):
    right, one, two = map(rules.read, ["renew my passport", "renew my pasport", "rennew my pasport"])
    assert 0 < rules.typo_score(right, two) < rules.typo_score(right, one) < 1


def test_the_index_finds_a_question_in_its_own_context_until_it_is_removed(rules):
    index, stored, asked = TypoIndex(), rules.read("renew my passport"), rules.read("renew my pasport")
    index.add(b"ours", stored, b"1")
    index.add(b"ours", rules.read("renew my licence"), b"2")
    assert list(index.candidates(b"ours", asked)) == [b"1"]
    assert not index.candidates(b"theirs", asked)
    index.remove(b"ours", stored, b"1")
    assert not index.candidates(b"ours", asked)


def test_the_index_keeps_only_the_newest_that_sound_alike(rules):
    index, question = TypoIndex(), rules.read("李明是谁")
    idents = [b"%d" % number for number in range(50)]
    for ident in idents:
        index.add(b"", question, ident)
    assert list(index.candidates(b"", question)) == idents[::-1][:MOST_CANDIDATES]
