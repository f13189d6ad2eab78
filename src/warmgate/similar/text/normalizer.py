"""The normalized tier: what may be dropped or respelled with no change of meaning. Words keep their order."""

import re
from collections.abc import Sequence

from warmgate.similar.text.phrasebook import Phrasebook
from warmgate.similar.text.segmenter import Segmenter
from warmgate.similar.text.tokens import END, HAN, START, by_character, fold, has_han, is_han, tokenize
from warmgate.similar.text.verbatim import is_about_wording
from warmgate.similar.text.word_lists import WordLists

# Pauses, quotation marks and hyphens between words. A pause between numbers or after "no" is kept.
_SILENT = re.compile(
    rf"""(?<![0-9])(?<!\bno)(?<!\bnot)(?<![不没别])(?:[,;:?!]|\.(?![a-z0-9]))(?![()])
    | (?<=[0-9])[,.;?](?=\ ?[{HAN}]|\ [a-z]) | (?<![0-9])" | [《》【】¿¡]
    | (?<=[a-z0-9])(?<!\b[a-z])-(?=[a-z]{{3}})
    | (?<=[a-z]{{2}})(?:-|\ -\ )(?=[a-z]{{2}})""",
    re.VERBOSE,
)
_THOUSANDS = re.compile(r"(?<![0-9.,])[1-9][0-9]{0,2}(?:,[0-9]{3}){1,6}(?![0-9,])")
_OPEN_QUESTION = re.compile("有什么|有没有")
_STRESSED = re.compile("是(?:什么|哪).")
# After these 的 makes a person or a thing of what precedes it: 吃的, 我的.
_NEEDS_DE = frozenset("我你他她它谁您男女吃喝穿用真假")


class Normalizer:
    def __init__(self, synonyms: Sequence[Sequence[str]], segmenter: Segmenter, lists: WordLists) -> None:
        self._segmenter = segmenter
        self._contractions = Phrasebook.of(lists.groups("contractions"))
        self._variants = Phrasebook.of(lists.groups("variants"))
        self._wording_variants = Phrasebook.of(lists.groups("wording variants"))
        self._closing_particles = lists.words("closing particles")
        self._synonyms = self._phrasebook(synonyms)

    def _phrasebook(self, synonyms: Sequence[Sequence[str]]) -> Phrasebook:
        heads: dict[tuple[str, ...], tuple[str, ...]] = {}
        for group in synonyms:
            phrases = [units for phrase in group if (units := tuple(self._spelled_out(fold(phrase))))]
            # Groups that share a phrase are one group.
            joined = {heads[phrase] for phrase in phrases if phrase in heads}
            if joined:
                phrases += [phrase for phrase, head in heads.items() if head in joined]
            heads.update((phrase, phrases[0]) for phrase in phrases)
        return Phrasebook(heads.items())

    def _spelled_out(self, plain: str) -> list[str]:
        text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), plain.lower())
        return by_character(self._contractions.apply(tokenize(_SILENT.sub(" ", text))))

    def units(self, plain: str) -> list[str]:
        """Words and Chinese characters in lower case, with the operator's synonyms applied."""
        return self._synonyms.apply(self._spelled_out(plain))

    def words(self, units: list[str]) -> list[str]:
        """The units with Chinese cut into words, and its closing particles dropped."""
        words = self._segmenter.words(units)
        while len(words) > 1 and words[-1] in self._closing_particles:
            words.pop()
        return words

    def normal(self, plain: str, words: list[str]) -> str:
        if not has_han(plain):
            return " ".join(words).replace("'s", "s")
        is_literal = is_about_wording(plain)
        variants = self._wording_variants if is_literal else self._variants
        words = [word for word in variants.apply([START, *words, END]) if word not in (START, END)]
        if not is_literal:
            words = self._without_particles(words)
        return "".join(word if is_han(word) else f" {word} " for word in words).strip()

    def _without_particles(self, words: list[str]) -> list[str]:
        kept: list[str] = []
        for at, word in enumerate(words):
            is_last = at == len(words) - 1
            if word == "的" and kept and not is_last and self._only_links(kept[-1], words[at + 1]):
                continue
            # 是…的 only stresses what it encloses.
            if word == "的" and is_last and _STRESSED.search("".join(kept)):
                continue
            if word == "一下" and kept and self._segmenter.tag(kept[-1]) == "v":
                continue
            if is_last and word in ("吗", "么", "嘛"):
                if not _OPEN_QUESTION.search("".join(kept)):
                    kept.append("吗")
                continue
            kept.append(word)
        return kept

    def _only_links(self, before: str, after: str) -> bool:
        """Whether 的 between these words can go: 法国的首都, but not 咬的狗 or 3的2."""
        if before[-1].isnumeric() or after[0].isnumeric() or after == "是":
            return False
        if before in _NEEDS_DE:
            return self._segmenter.tag(after).startswith("n") and before in "我你他她"
        return len(before) > 1 or self._segmenter.tag(before) != "v"
