"""Which objects of a schema are held to the properties that they list."""

import pytest

from tests.engines.harness import object_of
from warmgate.engines.closing import closed

OPEN = object_of(a={"type": "string"})
SHUT = OPEN | {"additionalProperties": False}


@pytest.mark.parametrize(
    "around",
    [
        lambda inner: inner,
        lambda inner: {"type": "array", "items": inner, "prefixItems": [inner]},
        lambda inner: {"anyOf": [inner, {"type": "null"}]},
        lambda inner: {"type": "object", "additionalProperties": inner},
        lambda inner: {"type": "object", "properties": {}, "$ref": "#/$defs/a", "$defs": {"a": inner}},
        lambda inner: object_of(properties=inner) | {"additionalProperties": False},
    ],
)
def test_an_object_is_closed_wherever_it_stands_alone(around):
    assert closed(around(OPEN)) == around(SHUT)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        {"type": "object", "properties": {}},
        OPEN | {"additionalProperties": True},
        OPEN | {"required": ["b"]},
        OPEN | {"minProperties": 2},
        OPEN | {"$ref": "#/$defs/b", "$defs": {"b": object_of(b={})}},
        OPEN | {"anyOf": [object_of(b={})]},
        {"allOf": [{"$ref": "#/$defs/a"}, object_of(b={})], "$defs": {"a": OPEN}},
        {"oneOf": [OPEN, object_of(b={})]},
        {"const": OPEN},
        {"properties": 1, "items": 2, "$defs": []},
    ],
)
def test_an_object_that_may_need_other_properties_stays_open(schema):
    assert closed(schema) == schema


def test_only_the_outermost_object_is_closed_where_schemas_are_joined():
    schema = object_of(a=OPEN, b={"allOf": [OPEN]})
    assert closed(schema) == schema | {"additionalProperties": False}
