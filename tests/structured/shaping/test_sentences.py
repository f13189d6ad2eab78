import random

import pytest

from tests.structured.shaping.wire import cut, random_text
from warmgate.core.sentences import SentenceEnds, split_sentences


@pytest.mark.parametrize(
    "marked",
    [
        "One. ¦Two! ¦Three?! ¦four. ¦five",
        "Dr. Smith met Mrs. Jones, e.g. Ann. ¦It took 5 ms. ¦Good.",
        "It costs $3.50. ¦Pi is 3.14. ¦Use v1.2.3. ¦It was 1999. ¦Yes.",
        "See https://example.com/a.b?c=d.e!f. ¦Or mail a.b@example.com. ¦Thanks.",
        "J. R. R. Tolkien and J. A. Smith left the U.S. Army. ¦They like the U.S. ¦The end.",
        "Come at 5 p.m. today, to St. Paul. ¦Take plan B. ¦Then rest.",
        "Pears, figs, etc. are in Fig. 3 and No. 5 since Jan. 2, etc. ¦Eat them.",
        "Steps: 1. Mix. ¦2. Bake.\n¦1. First\n¦  12. Second\n¦## 2.1. Title\n¦**3.** Third\n¦a. Fourth",
        "Well... maybe… or . . . not... ¦Fine.",
        '"Stop!" he said. ¦She said, "Go." ¦(It was late.) ¦**Done.** ¦‘Yes?’ ¦No.',
        "One.\r\n¦\r\nTwo.\n\n",
        "你好。¦今天3.5度！¦真的吗？！¦是的；走吧。",
        "他说：“走吧。”¦“好！”¦她想……还是算了。¦《你好！》是书（真的！）啊。",
        '好。¦"行。"¦**重点。**¦完了。¦**下一个**',
        "你好!¦我是Dr. Li。¦访问example.com。\n",
        "1. 第一。¦2. 第二。¦他喊“快跑！”，然后走了。",
    ],
)
def test_sentences_end_at_the_marks(marked):
    assert split_sentences(marked.replace("¦", "")) == marked.split("¦")


def test_wrapped_lines_are_joined():
    marked = "# Title\n¦One line\ngoes on.\n¦Dr.\nLi has\n3 lists:\n¦- a\n  b\n¦2. c\n¦\n| d |\n¦The end"
    assert split_sentences(marked.replace("¦", ""), wrapped=True) == marked.split("¦")


@pytest.mark.parametrize("text", ["Hello there. ", "Why? ", "你好。", "A title\n"])
def test_a_plain_end_needs_no_more_text(text):
    assert SentenceEnds().feed(text) == [len(text)]


@pytest.mark.parametrize("wrapped", [False, True])
def test_ends_do_not_depend_on_the_pieces(wrapped):
    chance = random.Random(1)
    for _ in range(500):
        text, ends = random_text(chance), SentenceEnds(wrapped=wrapped)
        found = [end for piece in cut(text, chance, chance.choice((1, 4))) for end in ends.feed(piece)]
        assert found == SentenceEnds(wrapped=wrapped).feed(text) == sorted(set(found)), text
        assert "".join(split_sentences(text, wrapped=wrapped)) == text
