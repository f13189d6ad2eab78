"""OpenAI's attribute filters. Where a key has several values, one match is enough, and `ne` needs none."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from types import MappingProxyType
from typing import Any, NamedTuple

from warmgate.core.errors import ApiError
from warmgate.documents.library.refusals import invalid

MAX_DEPTH = 8
MAX_TERMS = 100
MAX_VALUES = 1000
_MAX_CHARACTERS = 1024

Scalar = str | int | float | bool
# True equals 1 in Python, and not in JSON, so a value goes with its kind.
_Typed = tuple[type, Any]

_ORDERS = MappingProxyType({"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le})
_TYPES = ("and", "or", "eq", "ne", "in", "nin", *_ORDERS)


class Comparison(NamedTuple):
    operator: str
    key: str
    values: frozenset[_Typed]


class Compound(NamedTuple):
    operator: str
    filters: "tuple[Comparison | Compound, ...]"


Filter = Comparison | Compound


def read_filter(given: object) -> Filter:
    return _read(given, 1, count(1), count(1))


def keys_of(chosen: Filter) -> set[str]:
    if isinstance(chosen, Comparison):
        return {chosen.key}
    return {key for each in chosen.filters for key in keys_of(each)}


def matches(chosen: Filter, values_of: Callable[[str], Sequence[Scalar]]) -> bool:
    if isinstance(chosen, Compound):
        return (all if chosen.operator == "and" else any)(matches(each, values_of) for each in chosen.filters)
    held = map(_typed, values_of(chosen.key))
    if (order := _ORDERS.get(chosen.operator)) is None:
        return chosen.values.isdisjoint(held) == (chosen.operator in ("ne", "nin"))
    ((kind, bound),) = chosen.values
    return any(own_kind is kind and order(value, bound) for own_kind, value in held)


def _typed(value: Scalar) -> _Typed:
    return float if type(value) is int else type(value), value


def _read(given: object, depth: int, terms: Iterator[int], values: Iterator[int]) -> Filter:
    if depth > MAX_DEPTH or next(terms) > MAX_TERMS:
        raise _bad(f"has at most {MAX_TERMS} terms, nested at most {MAX_DEPTH} deep")
    if not isinstance(given, Mapping) or (kind := given.get("type")) not in _TYPES:
        raise _bad(f"is an object whose `type` is one of {', '.join(_TYPES)}")
    if kind in ("and", "or"):
        if not isinstance(inner := given.get("filters"), list | tuple):
            raise _bad(f"of type `{kind}` needs a list in `filters`")
        return Compound(kind, tuple(_read(each, depth + 1, terms, values) for each in inner))
    key, value = given.get("key"), given.get("value")
    if not isinstance(key, str) or len(key) > _MAX_CHARACTERS:
        raise _bad(f"of type `{kind}` needs a `key` of up to {_MAX_CHARACTERS} characters")
    if isinstance(value, list | tuple) != (kind in ("in", "nin")):
        raise _bad(f"of type `{kind}` needs {'a list' if kind in ('in', 'nin') else 'one value'} in `value`")
    listed = value if isinstance(value, list | tuple) else [value]
    return Comparison(str(kind), key, frozenset(_value(each, values) for each in listed))


def _value(given: object, values: Iterator[int]) -> _Typed:
    if next(values) > MAX_VALUES:
        raise _bad(f"has at most {MAX_VALUES:,} values")
    if not isinstance(given, Scalar) or (isinstance(given, str) and len(given) > _MAX_CHARACTERS):
        raise _bad(f"compares with numbers, booleans and strings of up to {_MAX_CHARACTERS} characters")
    return _typed(given)


def _bad(rule: str) -> ApiError:
    return invalid("filters", f"A filter {rule}.")
