"""How much work a pattern may be for a string, judged by its form alone.

- A part that can begin at only one place of the string, as after `^`, is followed by one thread. One that can
  begin anywhere may have all its states live at once, and `{1000}` is a thousand states.
- A look-around or a backreference brings in a backtracking engine, which reads on from each place anew.
"""

import re
from functools import reduce
from typing import NamedTuple

_MOST_QUICK_STATES = 256
_MOST_STATES = 10**9
_LONGEST_PEEK = 64
_tokens = re.compile(
    r"(?P<opens>\((?:\?(?:<?[=!]|>|P?<\w*+>|[\w-]*+:))?)"
    r"|(?P<repeat>(?:[*+?]|\{(?P<least>\d{0,9})(?:,(?P<most>\d{0,9}))?\})[?+]?)"
    r"|(?P<reference>\\[1-9k])"
    r"|\\[pPux]\{[^{}]*+\}|\\.|\[(?:\\.|[^\]])*+\]?|.",
    re.DOTALL,
).finditer
_changes_anchors = re.compile(r"\(\?[a-zA-Z]*[mx]").search
_PEEKS = ("(?=", "(?!", "(?<=", "(?<!")


class Cost(NamedTuple):
    states: int = 0  # that may be live at once
    rereads: bool = False

    @property
    def is_slow(self) -> bool:
        return self.rereads or self.states > _MOST_QUICK_STATES

    def steps(self, length: int) -> int:
        return self.states * max(length * (length // 2 if self.rereads else 1), 1)

    def plus(self, other: "Cost", rereads: bool = False) -> "Cost":
        return Cost(self.states + other.states, self.rereads or other.rereads or rereads)


class _Part(NamedTuple):
    at_one_place: Cost = Cost()
    anywhere: Cost = Cost()
    varies: bool = False  # in length
    is_long: bool = False
    backtracks: bool = False
    is_anchored: bool = False
    backtracks_later: bool = False  # at a varying distance from its start


_CHARACTER = _Part(Cost(1), Cost(1))
_REFERENCE = _Part(Cost(1), Cost(1, rereads=True), varies=True, is_long=True, backtracks=True)


def cost_of(pattern: str) -> Cost:
    return _whole(pattern).anywhere


def backtracks(pattern: str) -> bool:
    return _whole(pattern).backtracks


def _whole(pattern: str) -> _Part:
    """Any text will do. One that is no pattern is refused elsewhere."""
    start = _Part(is_anchored=not _changes_anchors(pattern))
    groups: list[tuple[str, list[list[_Part]]]] = [("(", [[]])]  # the open ones, each with its branches
    for token in _tokens(pattern):
        branches = groups[-1][1]
        if token["opens"]:
            groups.append((token[0], [[]]))
        elif token[0] == ")" and len(groups) > 1:
            closed = _group(*groups.pop())
            groups[-1][1][-1].append(closed)
        elif token[0] == "|":
            branches.append([])
        elif token["repeat"] and branches[-1]:
            branches[-1][-1] = _repeated(branches[-1][-1], token)
        else:
            branches[-1].append(
                start if token[0] == "^" else _REFERENCE if token["reference"] else _CHARACTER
            )
    return _group(*groups[0])


def _group(opener: str, branches: list[list[_Part]]) -> _Part:
    part = reduce(_either, (reduce(_then, branch, _Part()) for branch in branches))
    if opener in _PEEKS:
        return _backtracking(part)._replace(varies=False, is_anchored=False)
    return _backtracking(part) if opener == "(?>" else part


def _backtracking(part: _Part) -> _Part:
    return part._replace(anywhere=part.anywhere.plus(Cost(), part.is_long), backtracks=True)


def _then(first: _Part, second: _Part) -> _Part:
    rereads = first.backtracks and second.is_long
    if first.varies:
        at_one_place = first.at_one_place.plus(second.anywhere, first.backtracks_later and second.is_long)
    elif first.backtracks:
        at_one_place = first.at_one_place.plus(second.at_one_place)
    else:  # the first has ended where the second begins
        states = max(first.at_one_place.states, second.at_one_place.states)
        at_one_place = second.at_one_place._replace(states=states)
    return _Part(
        at_one_place,
        at_one_place if first.is_anchored else first.anywhere.plus(second.anywhere, rereads),
        first.varies or second.varies,
        first.is_long or second.is_long,
        first.backtracks or second.backtracks,
        first.is_anchored or (second.is_anchored and not first.anywhere.states),
        first.backtracks_later or second.backtracks_later or (first.varies and second.backtracks),
    )


def _either(one: _Part, other: _Part) -> _Part:
    backtracks = one.backtracks or other.backtracks
    is_anchored = one.is_anchored and other.is_anchored
    is_long = one.is_long or other.is_long
    anywhere = one.anywhere.plus(other.anywhere, backtracks and is_long and not is_anchored)
    later = one.backtracks_later or other.backtracks_later
    at_one_place = one.at_one_place.plus(other.at_one_place)
    return _Part(at_one_place, anywhere, True, is_long, backtracks, is_anchored, later)


def _repeated(part: _Part, repeat: re.Match[str]) -> _Part:
    is_endless = repeat[0][0] in "*+" or repeat["most"] == ""
    copies = max(int(repeat["most"] or repeat["least"] or 1), 1)
    each = part.at_one_place.plus(part.anywhere) if part.is_anchored else part.anywhere
    anywhere = Cost(min(each.states * copies, _MOST_STATES), each.rereads)
    is_simple = not (part.varies or part.backtracks)
    repeated = _Part(
        part.at_one_place if is_simple else anywhere,
        anywhere,
        part.varies or repeat["least"] is None or repeat["most"] is not None,
        part.is_long or is_endless or copies > _LONGEST_PEEK,
        part.backtracks,
        backtracks_later=part.backtracks,
    )
    is_possessive = repeat[0][1:].endswith("+")
    return _backtracking(repeated) if is_possessive else repeated
