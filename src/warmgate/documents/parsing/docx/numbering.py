"""The numbers of lists and headings, which Word works out and does not store."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from lxml.etree import _Element as Element

from warmgate.documents.parsing.docx.names import W, child, is_on, value
from warmgate.documents.parsing.ordinals import chinese, letters, one_of, roman
from warmgate.documents.parsing.passages import whole_number

_FORMATS: Mapping[str, Callable[[int], str]] = {
    "none": lambda _: "",
    "decimalZero": "{:02}".format,
    "lowerLetter": letters,
    "upperLetter": lambda number: letters(number).upper(),
    "lowerRoman": roman,
    "upperRoman": lambda number: roman(number).upper(),
    "chineseCounting": chinese,
    "chineseCountingThousand": chinese,
    "japaneseCounting": chinese,
    "taiwaneseCounting": chinese,
    "taiwaneseCountingThousand": chinese,
    "ideographTraditional": partial(one_of, "甲乙丙丁戊己庚辛壬癸"),
    "chineseLegalSimplified": partial(one_of, "壹贰叁肆伍陆柒捌玖拾"),
    "decimalEnclosedCircle": partial(one_of, "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"),
    "decimalEnclosedCircleChinese": partial(one_of, "①②③④⑤⑥⑦⑧⑨⑩"),
}
_PLACEHOLDER = re.compile(r"%([1-9])")
_LEVELS = 9
_LONGEST_PATTERN = 100


class _Level(NamedTuple):
    start: int = 1
    style: str = "decimal"
    pattern: str = ""
    is_all_digits: bool = False
    restarts: bool = True


class _List(NamedTuple):
    levels: dict[int, _Level]
    counts: dict[int, int]  # shared by the lists of one definition, which go on from each other
    restarts: dict[int, int]  # each applies once


class Numbering:
    def __init__(self, parts: Iterable[Element]) -> None:
        self._lists: dict[str | None, _List] = {}
        for part in parts:
            definitions = _definitions(part)
            for instance in part.iterchildren(W + "num"):
                if (shared := definitions.get(value(instance, "abstractNumId"))) is not None:
                    self._lists[instance.get(W + "numId", "")] = _overridden(shared, instance)

    def next_label(self, list_id: str | None, depth: int) -> str:
        """Counts one more item. Empty for a paragraph that is in no list."""
        found = self._lists.get(list_id)
        if found is None or (level := found.levels.get(depth)) is None:
            return ""
        levels, counts, restarts = found
        for other, each in levels.items():
            if other < depth:
                counts.setdefault(other, each.start)
            elif other > depth and each.restarts:
                counts.pop(other, None)
        counts[depth] = restarts.pop(depth, counts.get(depth, level.start - 1) + 1)
        if level.style == "bullet":
            return "-"

        def shown(placeholder: re.Match[str]) -> str:
            index = int(placeholder[1]) - 1
            named = levels.get(index, _Level())
            write = str if level.is_all_digits else _FORMATS.get(named.style, str)
            return write(counts.get(index, named.start))

        return _PLACEHOLDER.sub(shown, level.pattern).strip()


def _definitions(part: Element) -> dict[str | None, _List]:
    elements = {each.get(W + "abstractNumId"): each for each in part.iterchildren(W + "abstractNum")}
    lists = {key: _List(_levels_in(each), {}, {}) for key, each in elements.items()}
    by_style = {name: lists[key] for key, each in elements.items() if (name := value(each, "styleLink"))}
    return {
        key: by_style.get(value(each, "numStyleLink") or "", lists[key]) for key, each in elements.items()
    }


def _overridden(shared: _List, instance: Element) -> _List:
    levels, restarts = shared.levels | _levels_in(instance), {}
    for override in instance.iterchildren(W + "lvlOverride"):
        depth = whole_number(override.get(W + "ilvl"), 0)
        if child(override, "startOverride") is not None and depth in levels:
            restarts[depth] = whole_number(value(override, "startOverride"), 1)
            levels[depth] = levels[depth]._replace(start=restarts[depth])
    return _List(levels, shared.counts, restarts)


def _levels_in(element: Element) -> dict[int, _Level]:
    return {
        depth: _Level(
            whole_number(value(level, "start"), 1),
            value(level, "numFmt") or "decimal",
            (value(level, "lvlText") or "")[:_LONGEST_PATTERN],
            is_on(level, "isLgl"),
            value(level, "lvlRestart") != "0",
        )
        for level in element.iter(W + "lvl")
        if (depth := whole_number(level.get(W + "ilvl"), 0)) < _LEVELS
    }
