"""Writing systems, which stand in for languages."""

import unicodedata
from collections import Counter

# Spaces do not part their words: Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul, which joins particles.
UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3007\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af"
)

_SAMPLED = 1024
_ALIASES = (("cjk", "han"), ("hiragana", "kana"), ("katakana", "kana"))
_LETTERS_IN_A_SYLLABLE = 4


def script_of(text: str) -> str:
    """The main script as Unicode names it: "latin", "han", "kana", "hangul", "cyrillic" and so on, or ""."""
    sample = unicodedata.normalize("NFKC", text[:: len(text) // _SAMPLED | 1])
    scripts: Counter[str] = Counter()
    for letter, times in Counter(filter(str.isalpha, sample)).items():
        name = unicodedata.name(letter, "").lower().replace("-", " ").partition(" ")[0]
        name = dict(_ALIASES).get(name, name)
        scripts[name] += times * (_LETTERS_IN_A_SYLLABLE if name in ("han", "kana", "hangul") else 1)
    if scripts["kana"] * 4 > scripts["han"]:  # Japanese has both
        scripts["kana"] += scripts.pop("han", 0)
    return max(scripts, key=scripts.__getitem__, default="")
