"""Chinese words, by jieba's dictionary alone: a guessed word would pass for a real one."""

from itertools import groupby

from warmgate.similar.text.tokens import is_han

_NAME_TAGS = ("nr", "ns", "nt", "nz")


class Segmenter:
    def __init__(self) -> None:
        import rjieba

        self._jieba = rjieba
        # The dictionary loads on first use, which must not be on the event loop.
        self.tag("词典")

    def cut(self, run: str) -> list[str]:
        return list(self._jieba.cut(run, False))

    def words(self, units: list[str]) -> list[str]:
        words: list[str] = []
        for is_chinese, run in groupby(units, is_han):
            parts = list(run)
            words += self.cut("".join(parts)) if is_chinese else parts
        return words

    def tag(self, word: str) -> str:
        """The part of speech: n… for nouns, v… for verbs, and so on."""
        return str(self._jieba.tag(word, False)[0][1]) if is_han(word) else "x"

    def is_word(self, word: str) -> bool:
        return self.cut(word) == [word]

    def is_name(self, word: str) -> bool:
        return len(word) > 1 and self.tag(word).startswith(_NAME_TAGS)
