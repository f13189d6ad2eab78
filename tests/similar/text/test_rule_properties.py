import random
import re
from importlib import resources

import pytest

WORDS = """
how what why is the a of to in and or not you I do can if best some US one twenty hundred teh
的 了 吗 呢 怎么 什么 不 和 在 把 第 两 万 零 十 请问 谢谢 一下 有 真 地 北京 猫 意思
0 1 007 3.5 1,000 ² ٣ ½ ? ! . , ' " ( ) - ~ : + % 《 》 ， 。 ⟦ ⟧ ?how ~a 's 🙂 İ ß é ａ
"""
PIECES = [*WORDS.split(), "\n", "\t", "\0", "\u200b", "\u0301", "\ud800", "\U00020000"]
SUBJECTS = ["dogs", "nurses", "students", "pilots"]
ACTIONS = ["eat rice", "drive trucks", "swim at night", "borrow money"]
CHINESE_SUBJECTS = ["孕妇", "学生", "老人", "司机"]
CHINESE_ACTIONS = ["喝咖啡", "坐飞机", "吃海鲜", "跑步"]


def noise(chance):
    return "".join(chance.choice(PIECES) + chance.choice(["", " ", " "]) for _ in range(chance.randrange(9)))


def dressed(chance, text):
    """The same question, as another person might type it."""
    openings = ["", "Hi, ", "Quick question: "] if text.isascii() else ["", "请问", "你好，"]
    text = chance.choice([str, str.lower, str.upper])(text)
    return chance.choice(openings) + text + chance.choice(["", "?", "？", " ?? "])


def questions(chance):
    """A question with a place for a negation and one for a number."""
    if chance.random() < 0.5:
        subject, action = chance.choice(SUBJECTS), chance.choice(ACTIONS)
        return f"Why do {subject} {{}} {action} for {{}} days", ["not", "never"]
    subject, action = chance.choice(CHINESE_SUBJECTS), chance.choice(CHINESE_ACTIONS)
    return f"为什么{subject}{{}}{action}{{}}天", ["不", "没", "不能"]


def test_no_text_raises_and_each_matches_itself(rules, tier_of):
    chance = random.Random(1)
    read = 0
    for _ in range(4000):
        text = noise(chance)
        words = text.split(" ")
        chance.shuffle(words)
        for other in (" ".join(words), text + noise(chance), noise(chance)):
            assert tier_of(text, other) in (None, "normalized", "fuzzy", "semantic")
        if rules.read(text):
            read += 1
            assert tier_of(text, text) == "normalized"
    assert read > 1000


def test_no_phrase_of_the_word_lists_swallows_a_number(tier_of):
    for file in resources.files("warmgate.similar.text").joinpath("words").iterdir():
        for entry in set(re.split(r"[\s{},|]+", file.read_text("utf-8"))):
            phrase = entry.replace("_", " ")
            assert tier_of(phrase, f"{phrase} 42") is None


def test_dress_never_matters(tier_of):
    chance = random.Random(2)
    for _ in range(300):
        text = questions(chance)[0].format("", chance.randrange(2, 99))
        assert tier_of(dressed(chance, text), dressed(chance, text)) == "normalized", text


def test_different_numbers_never_match(tier_of):
    chance = random.Random(3)
    for _ in range(600):
        template, _ = questions(chance)
        digits = str(chance.randrange(10, 100_000))
        changed = [digits[::-1], digits[1:], digits + "0", "-" + digits, f"{digits[0]}.{digits[1:]}"]
        other = chance.choice([number for number in changed if number != digits])
        pair = [dressed(chance, template.format("", number)) for number in (digits, other)]
        assert tier_of(*pair) is None, pair


def test_a_negation_never_matches_its_absence(tier_of):
    chance = random.Random(4)
    for _ in range(300):
        template, negations = questions(chance)
        pair = [dressed(chance, template.format(word, 3)) for word in ("", chance.choice(negations))]
        chance.shuffle(pair)
        assert tier_of(*pair) is None, pair


@pytest.mark.parametrize("template", ["Do {} earn more than {}?", "Can {} teach {}?", "Gifts from {} to {}"])
def test_exchanged_parties_never_match(tier_of, template):
    for one in SUBJECTS:
        for other in set(SUBJECTS) - {one}:
            assert tier_of(template.format(one, other), template.format(other, one)) is None
