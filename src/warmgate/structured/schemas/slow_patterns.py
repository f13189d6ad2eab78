"""Keeps long strings from slow patterns. The validator holds the interpreter's lock until it has finished."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator

from warmgate.structured.schemas.faults import Problem, shortened
from warmgate.structured.schemas.outline import Place
from warmgate.structured.schemas.pattern_costs import Cost, backtracks, cost_of
from warmgate.structured.schemas.pattern_crowds import Use, crowded
from warmgate.structured.schemas.syntax import MAX_DEPTH

MAX_PATTERN_STEPS = 20_000_000  # each takes a few nanoseconds at worst
_WITHIN_A_PROPERTY = frozenset(
    ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems")
)
_ADDRESSES = frozenset(("$id", "id", "$anchor", "$dynamicAnchor"))
_REFERENCES = ("$ref", "$dynamicRef")
_ADVICE = "one that begins with `^`, has small counts and looks ahead only there is quicker"


class SlowPatterns:
    def __init__(self, slow: list[Use], crowd: list[Use]) -> None:
        self.patterns = frozenset(use.pattern for use in (*slow, *crowd))
        self._costs = [(use.name, f"the pattern `{use.pattern}`; {_ADVICE}", use.cost) for use in slow]
        by_name = defaultdict[str | None, list[int]](list)
        for use in crowd:
            by_name[use.name].append(use.cost.states)
        for name, states in by_name.items():
            self._costs.append((name, f"{len(states):,} patterns each; use fewer", Cost(sum(states))))

    def objection_to(self, text: str, most_steps: int = MAX_PATTERN_STEPS) -> Problem | None:
        """Raises ValueError for a text that is not JSON."""
        if sum(cost.steps(len(text)) for _, _, cost in self._costs) <= most_steps:
            return None
        lengths, steps = lengths_by_property(text), 0
        for name, what, cost in self._costs:
            steps += sum(cost.steps(length) * count for length, count in lengths[name].items())
            if steps > most_steps:
                return Problem("", shortened(f"its strings are too long to be checked against {what}"))
        return None


def slow_patterns_among(uses: list[Use]) -> SlowPatterns | None:
    slow, crowd = [use for use in uses if use.cost.is_slow], crowded(uses)
    return SlowPatterns(slow, crowd) if slow or crowd else None


def patterns_in(places: list[Place]) -> list[Use]:
    found: list[tuple[str | None, str]] = []
    are_names_sure = not any(map(_may_lead_into_a_property, places))
    for node, path, _ in places:
        if isinstance(pattern := node.get("pattern"), str):
            found.append((_property_at(path) if are_names_sure else None, pattern))
        if isinstance(by_key := node.get("patternProperties"), dict):
            found += [(None, each) for each in by_key]
    traits = {pattern: (cost_of(pattern), backtracks(pattern)) for pattern in {each for _, each in found}}
    return [Use(name, pattern, *traits[pattern]) for name, pattern in found]


def _may_lead_into_a_property(place: Place) -> bool:
    if "properties" in place.path and not _ADDRESSES.isdisjoint(place.node):
        return True
    return any(mark in str(place.node.get(word)) for word in _REFERENCES for mark in ("/properties/", "%"))


def _property_at(path: tuple[str | int, ...]) -> str | None:
    for at in reversed(range(1, len(path))):
        if path[at - 1] == "properties":
            # The word may itself be a name, as in `$defs/properties/items`.
            is_keyword = at < 2 or not str(path[at - 2]).lower().endswith(
                ("properties", "defs", "definitions")
            )
            return str(path[at]) if is_keyword else None
        if isinstance(path[at], str) and path[at] not in _WITHIN_A_PROPERTY:
            break
    return None


def lengths_by_property(text: str) -> dict[str | None, Counter[int]]:
    """Of the strings that each property holds, itself or in lists. Under None are all strings and keys."""
    lengths = defaultdict[str | None, Counter[int]](Counter)

    def note_members(members: list[tuple[str, object]]) -> None:
        for name, value in members:
            found = list(_lengths_in(value))
            lengths[name].update(found)
            lengths[None].update([len(name), *found])

    try:
        root = json.loads(text, object_pairs_hook=note_members, parse_int=float)
        lengths[None].update(_lengths_in(root))
    except RecursionError:
        raise ValueError(f"it is nested over {MAX_DEPTH} deep") from None
    return lengths


def _lengths_in(value: object) -> Iterator[int]:
    if isinstance(value, str):
        yield len(value)
    elif isinstance(value, list):
        for each in value:
            yield from _lengths_in(each)
