"""The streaming checker passes all that the validator accepts, unchanged, and decides alike for any cuts.

An input is a schema, a line break and an answer.
"""

import json

from fuzz.inputs import chance_of, pieces, strict_json
from fuzz.json_changes import Changer
from warmgate.structured.schemas import MAX_BLANKS, MisfitError, SchemaError, compile_schema

WORDS = (rb"\ud83d", rb"\ude42", rb"\u0061", b",}", b",]", b"1.0", b"1e2", b"-0", b"null", b"true")
_TEXT = {"type": "string", "minLength": 1, "maxLength": 2, "pattern": "^[a-z🙂]"}
_NUMBER = {"type": ["integer", "null"], "minimum": 0, "exclusiveMaximum": 9, "multipleOf": 2}
_PAIRS = (
    (
        {"properties": {"a": _TEXT, "b": _NUMBER}, "required": ["a"], "additionalProperties": False},
        {"a": "🙂", "b": 2},
    ),
    (
        {
            "prefixItems": [{"const": "a"}],
            "items": _NUMBER,
            "minItems": 1,
            "maxItems": 3,
            "uniqueItems": True,
        },
        ["a", 2],
    ),
    (
        {"anyOf": [_TEXT, {"items": {"$ref": "#"}}], "oneOf": [{"type": "array"}, {"enum": ["a", 1, {}]}]},
        [["a"], []],
    ),
    (
        {"patternProperties": {"^a": _NUMBER}, "propertyNames": _TEXT, "maxProperties": 2},
        {"ab": 4, "b": [{}]},
    ),
    ({"$defs": {"a": _TEXT}, "allOf": [{"$ref": "#/$defs/a", "format": "date"}], "not": {"const": 1}}, "a"),
    (
        {"$schema": "http://json-schema.org/draft-07/schema#", "items": [_TEXT], "additionalItems": False},
        ["a"],
    ),
    ({"$schema": "http://json-schema.org/draft-04/schema#", "id": "a", "enum": [1, "a"], "const": 2}, 1),
    (
        {"if": {"required": ["a"]}, "then": {"properties": {"a": True}}, "unevaluatedProperties": False},
        {"a": 1},
    ),
)
_CHANGERS = [Changer(schema for schema, _ in _PAIRS), Changer(answer for _, answer in _PAIRS)]


def seeds():
    return [f"{json.dumps(schema)}\n{json.dumps(answer)}".encode() for schema, answer in _PAIRS]


def mutate(data, rng):
    halves, at = [*data.partition(b"\n")[::2]], rng.randrange(2)
    other = rng.choice(_PAIRS)[at]
    halves[at] = json.dumps(other).encode() if rng.random() < 0.1 else _CHANGERS[at].changed(halves[at], rng)
    return b"\n".join(halves)


def check(data):
    written, _, answer = data.partition(b"\n")
    try:
        schema = compile_schema(written)
    except SchemaError:
        return
    text = answer.decode(errors="ignore")
    passed = checked(schema, [text])
    assert passed == checked(schema, pieces(text, chance_of(data)))
    if not schema.problems(text):
        strict_json(text, parse_int=str)
        assert passed == text.rstrip(" \t\r\n") or len(text) > MAX_BLANKS


def checked(schema, parts):
    """What is passed on of a whole value. None if it is stopped or does not end."""
    checker, passed = schema.checker(), ""
    try:
        for part in (*parts, " "):
            passed += checker.feed(part)
            if checker.rest is not None:
                return passed
    except MisfitError as error:
        problem = error.problem
    else:
        return None
    assert "".join(problem).encode()
    return None
