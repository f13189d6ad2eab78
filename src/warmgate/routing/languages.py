"""Guesses a text's language from its script.

Code and URLs are left out. Latin terms and pasted logs turn up in every language, so another script wins
if the text opens in it, or if it is as plentiful as Latin words in the first line, the last, or the whole.
"""

import re
import unicodedata
from types import MappingProxyType

from warmgate.core.config.rules import Language

# Japanese is written in Chinese characters too, but seldom with fewer kana than this.
_LEAST_KANA = 0.1
_CODE = re.compile(r"```.*?```|`[^`\n]+`|https?://[!-~]+", re.DOTALL)
_LETTER = re.compile(r"[^\W\d_]")
_LATIN_WORD = re.compile("[A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff]+")
# Each match weighs about as much as a Latin word.
_SCRIPTS = MappingProxyType[Language, re.Pattern[str]](
    {
        "zh": re.compile("[\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003ffff]"),
        "ja": re.compile("[\u3041-\u3096\u30a1-\u30fa]"),
        "ko": re.compile("[\uac00-\ud7a3]"),
        "ru": re.compile("[\u0400-\u04ff]+"),
        "ar": re.compile("[\u0620-\u065f\u066e-\u06d3]+"),
        "hi": re.compile("[\u0900-\u0963]+"),
        "th": re.compile("[\u0e01-\u0e4e]{1,3}"),
    }
)


def language_of(text: str) -> Language | None:
    """None for a text with no letters, or in a script that is not known here."""
    prose = _CODE.sub(" ", text)
    prose = unicodedata.normalize("NFKC", prose if _LETTER.search(prose) else text).strip()
    if not prose.isascii() and (language := _other_than_latin(prose)):
        return language
    return "en" if _LATIN_WORD.search(prose) else None


def _other_than_latin(prose: str) -> Language | None:
    weights = {language: len(script.findall(prose)) for language, script in _SCRIPTS.items()}
    present = [_SCRIPTS[language] for language, weight in weights.items() if weight]
    if not present or not _leads(present, sum(weights.values()), prose):
        return None
    if weights["ja"] >= _LEAST_KANA * (weights["ja"] + weights["zh"]) and weights["ja"]:
        weights["ja"] += weights.pop("zh")
    return max(weights, key=weights.__getitem__)


def _leads(scripts: list[re.Pattern[str]], weight: int, prose: str) -> bool:
    first_letter = _LETTER.search(prose)
    if first_letter and any(script.match(first_letter[0]) for script in scripts):
        return True
    lines = prose.partition("\n")[0], prose.rpartition("\n")[2]
    return _matches_latin(weight, prose) or any(
        _matches_latin(sum(len(script.findall(line)) for script in scripts), line) for line in lines
    )


def _matches_latin(weight: int, text: str) -> bool:
    return weight > 0 and weight >= len(_LATIN_WORD.findall(text))
