"""What would make a verdict take more than linear time. The validator cannot be interrupted."""

import re
from collections import defaultdict

from warmgate.structured.schemas.faults import SchemaError, pointer_to
from warmgate.structured.schemas.outline import Place
from warmgate.structured.schemas.syntax import STRING, is_atom

MAX_UNEVALUATED_NESTING = 6
_UNEVALUATED = frozenset(("unevaluatedProperties", "unevaluatedItems"))
_READ_TWICE = frozenset(("allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas", "contains"))

_SHORTEST_CROWDED = 1024
_MOST_COMPARISONS = 500_000
_FRACTION_COST = 20  # in comparisons of whole numbers
_may_have_long_number = re.compile(r"\d(?:[\d.]{16}|[eE][-+]?\d{3})").search
_numbers = re.compile(rf'{STRING}|"[\s\S]*+|(-?\d[-+.\deE]*+)').findall


def check_unevaluated_nesting(places: list[Place]) -> None:
    """Each level has those within it read again. What a reference leads to is read once."""
    closed = {place.path for place in places if not _UNEVALUATED.isdisjoint(place.node)}
    for path in closed:
        levels = sum(step in _READ_TWICE and path[:at] in closed for at, step in enumerate(path))
        if levels >= MAX_UNEVALUATED_NESTING:
            message = (
                f"`unevaluatedProperties` or `unevaluatedItems` is nested over {MAX_UNEVALUATED_NESTING} "
                "deep; move the inner schemas to `$defs`"
            )
            raise SchemaError(pointer_to(path), message)


def has_crowded_numbers(json: str) -> bool:
    """`uniqueItems` compares every pair of numbers that round to the same float."""
    if len(json) <= _SHORTEST_CROWDED or not _may_have_long_number(json):
        return False
    alike = defaultdict[float, list[str]](list)
    for number in filter(_may_have_long_number, _numbers(json)):
        if is_atom(number):
            alike[float(number)].append(number)
    comparisons = (
        len(crowd) ** 2 // 2 * (1 if all(each.lstrip("-").isdigit() for each in crowd) else _FRACTION_COST)
        for crowd in alike.values()
        if len(set(crowd)) > 1
    )
    return sum(comparisons) > _MOST_COMPARISONS
