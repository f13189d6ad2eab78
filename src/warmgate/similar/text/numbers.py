"""Writes numbers as digits, so that "twenty five", 二十五 and 25 are one thing."""

from warmgate.similar.text.segmenter import Segmenter

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_DIGITS = {
    **{word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    **{word: value for value, word in enumerate("零一二三四五六七八九")},
    "两": 2,
}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES |= {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "亿": 10**8}
NUMERALS = "零一二两三四五六七八九十百千万亿"
_LONGEST_RUN = 16


def is_number(word: str) -> bool:
    return "0" <= word[0] <= "9"


def join_numerals(words: list[str]) -> list[str]:
    """Mends a segmenter's cuts within a number: 二十, 一个."""
    joined: list[str] = []
    for word in words:
        if joined and word[0] in NUMERALS and joined[-1][-1] in NUMERALS + "第":
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def with_digits(words: list[str], segmenter: Segmenter) -> list[str]:
    result: list[str] = []
    run: list[str] = []
    for word in (piece for whole in words for piece in _pieces(whole, segmenter)):
        is_numeral = word in _DIGITS or word in _SCALES
        # 二两 is two of the unit 两.
        if is_numeral and not (word == "两" and run and run[-1] not in "万千亿"):
            run.append(word)
            continue
        result += _values(run)
        run = []
        if len(word) < 10 and word.isascii() and word.isdigit() and word[0] != "0":
            run.append(word)
        else:
            result.append(word)
    return result + _values(run)


def _pieces(word: str, segmenter: Segmenter) -> list[str]:
    """Parts the numerals from 三公里, but not from 三文鱼."""
    if word.isascii() or len(word) == 1:
        return [word]
    if word[0] == "第" and word[1] in NUMERALS:
        return ["第", *_pieces(word[1:], segmenter)]
    rest = word.lstrip(NUMERALS)
    if rest == word or segmenter.tag(word)[0] not in "mtq":
        return [word]
    return [*word[: len(word) - len(rest)], *([rest] if rest else [])]


def _values(run: list[str]) -> list[str]:
    """The run as one number; or, where it is not one, as in "three four", each of its words."""
    if not run:
        return run
    value = _value(run) if len(run) <= _LONGEST_RUN else None
    return [str(_value([word])) for word in run] if value is None else [str(value)]


def _value(run: list[str]) -> int | None:
    parts: list[int] = []
    pending: int | None = None
    for at, word in enumerate(run):
        if scale := _SCALES.get(word):
            amount = pending or 0
            while parts and parts[-1] < scale:
                amount += parts.pop()
            parts.append((amount or 1) * scale)
            pending = None
            continue
        digit = _DIGITS[word] if word in _DIGITS else int(word)
        if pending is None or (parts and run[at - 1] == "零"):
            pending = digit
        elif run[at - 1] in _TENS.split() and 0 < digit < 10:
            pending += digit
        else:
            return None
    # 一百五 is 150.
    if pending and len(run) > 1 and run[-2] in "百千万亿":
        pending *= _SCALES[run[-2]] // 10
    return sum(parts) + (pending or 0)
