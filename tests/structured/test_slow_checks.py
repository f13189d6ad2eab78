"""What would hold the event loop for long is turned down before it is begun."""

import json

import pytest

from warmgate.structured.schemas import MisfitError, compile_schema
from warmgate.structured.schemas.backtracking import MAX_STRINGS_IN_FULL
from warmgate.structured.schemas.pattern_costs import cost_of
from warmgate.structured.schemas.pattern_crowds import MAX_CROWD_STATES
from warmgate.structured.unwrapping import unwrap
from warmgate.structured.unwrapping.whole import MAX_MENDED_OPENERS
from warmgate.structured.unwrapping.wrapping import MAX_BRACKETED

SLOW = (
    "(?=.*c)a",
    "^(?:(?=.*$).)*c",
    "(?<=a.*)c",
    "(a|b)*+c",
    "a[ab]{5000}c",
    "^a|.{1000}c",
    "(?m)^(?=[^c]*c)",
)
QUICK = (
    r"^[\s\S]{1,5000}$",
    r"^(?=.*[A-Z])(?=.*\d).{8,}$",
    r"^(?!\.)(?!.*\.\.)([\w'+\-\.]*)[\w+-]@([a-z0-9][a-z0-9\-]*\.)+[a-z]{2,}$",
    r"^((?!foo).)*$",
    r"\d{3}-\d{4}",
    r"[(?=.*]\(?=.*",
)
LONG = "ab" * 100_000


def compiled(schema):
    return compile_schema(json.dumps(schema).encode())


def is_turned_down(schema, answer):
    return any(
        "too long to be checked" in each.message for each in compiled(schema).problems(json.dumps(answer))
    )


@pytest.mark.parametrize("pattern", SLOW)
def test_a_slow_pattern_is_not_run_on_a_long_string(pattern):
    for schema, answer in (
        ({"pattern": pattern}, LONG),
        ({"patternProperties": {pattern: False}}, {LONG: 1}),
    ):
        assert is_turned_down(schema, answer)
        assert not compiled(schema).fits(json.dumps(answer))
        assert compiled(schema).checker().feed(json.dumps(answer)) == json.dumps(answer)


@pytest.mark.parametrize("pattern", QUICK)
def test_usual_patterns_are_not_slow(pattern):
    assert not cost_of(pattern).is_slow


def test_a_slow_pattern_still_judges_short_strings_beside_long_ones():
    schema = compiled({"properties": {"code": {"pattern": r"(?=.*\d)"}}})
    assert schema.fits(json.dumps({"code": "a1", "essay": LONG}))
    assert schema.problems(json.dumps({"code": "a", "essay": LONG}))[0].pointer == "/code"


@pytest.mark.parametrize(
    ("schema", "answer"),
    [
        ({"properties": {"a": {"items": {"pattern": SLOW[0]}}}}, {"a": ["ab" * 500] * 100}),
        ({"properties": {"a": {"pattern": SLOW[0]}, "b": {"$ref": "#/properties/a"}}}, {"b": LONG}),
        ({"properties": {"a": {"pattern": SLOW[0], "$anchor": "x"}, "b": {"$ref": "#x"}}}, {"b": LONG}),
        ({"properties": {"properties": {"items": {"pattern": SLOW[0]}}}}, {"properties": [LONG]}),
        ({"properties": {"a": {"propertyNames": {"pattern": SLOW[0]}}}}, {"a": {LONG: 1}}),
    ],
    ids=["many strings", "pointer", "anchor", "a name like a keyword", "keys"],
)
def test_every_way_to_a_slow_pattern_counts(schema, answer):
    assert is_turned_down(schema, answer)


def test_mending_reads_only_so_many_brackets():
    most = "[" + "[]," * (MAX_MENDED_OPENERS - 1) + "]"
    assert unwrap(most, {"array"}).mended == ("trailing-comma",)
    assert unwrap(f"[{most}]", {"array"}) is None
    most = "{x} " * (MAX_BRACKETED - 1) + '{"a":1}'
    assert unwrap(most, {"object"}).json == '{"a":1}'
    assert unwrap("{x} " + most, {"object"}) is None


@pytest.mark.parametrize("over", [0, 1], ids=["at the limit", "over it"])
def test_many_quick_patterns_count_as_a_slow_one(over):
    schema = {"properties": {"a": {"allOf": [{"pattern": "a"}] * (MAX_CROWD_STATES + over)}}}
    assert is_turned_down(schema, {"a": LONG}) == bool(over)
    assert compiled(schema).fits(json.dumps({"a": "ab", "essay": LONG}))
    assert not compiled(schema).fits('{"a": "b"}')


def test_patterns_of_different_properties_do_not_add_up():
    schema = {"properties": {f"p{at}": {"pattern": "a[ab]{100}"} for at in range(50)}}
    assert compiled(schema).fits(json.dumps({"p0": LONG}))


def test_an_anchored_run_of_fixed_length_is_one_state():
    assert cost_of("^[0-9a-f]{8}-[0-9a-f]{4}-" + "x" * 300 + "$").states == 1
    assert cost_of("^" + "(?=.*a)" * 300).is_slow


def test_a_stream_leaves_many_patterns_for_keys_to_the_verdict():
    schema = compiled({"patternProperties": {f"^key-{at}$": False for at in range(MAX_CROWD_STATES + 1)}})
    assert schema.checker().feed('{"key-7":1}') == '{"key-7":1}'
    assert not schema.fits('{"key-7":1}')
    assert schema.fits('{"other":1}')


def test_patterns_that_backtrack_share_their_steps():
    def schema(count):
        return compiled({"allOf": [{"pattern": r"^((?!foo).)*$"}] * count})

    assert schema(4).fits(json.dumps("a" * 15_000))
    assert not schema(8).fits(json.dumps("a" * 15_000))
    assert schema(8).fits(json.dumps("a" * 5_000))


@pytest.mark.parametrize(("most", "length"), [(MAX_STRINGS_IN_FULL, 5000), (10 * MAX_STRINGS_IN_FULL, 500)])
def test_many_strings_get_fewer_steps_each(most, length):
    schema = compiled({"properties": {"a": {"items": {"pattern": r"^((?!foo).)*$"}}}})
    strings = ["a" * length, *map(str, range(most - 1))]
    assert schema.fits(json.dumps({"a": strings, "others": ["b"] * 2000}))
    assert schema.problems(json.dumps({"a": [*strings, "one more"]}))


def test_thousands_of_addresses_still_fit():
    schema = compiled({"items": {"pattern": QUICK[2]}})
    addresses = [f"a.rather.long.name{at}@mail.department.example.com" for at in range(3000)]
    assert schema.fits(json.dumps(addresses))
    assert schema.problems(json.dumps([*addresses, "a..b@example.com"]))[0].pointer == "/3000"


@pytest.mark.parametrize("is_key", [False, True], ids=["values", "keys"])
def test_a_stream_leaves_many_strings_that_may_backtrack_to_the_verdict(is_key):
    schema = compiled({"propertyNames" if is_key else "items": {"pattern": "^(?!foo)"}})

    def text(before):
        strings = [*map(str, range(before)), "foo"]
        return json.dumps(dict.fromkeys(strings) if is_key else strings)

    with pytest.raises(MisfitError):
        schema.checker().feed(text(MAX_STRINGS_IN_FULL - 1))
    late = text(MAX_STRINGS_IN_FULL)
    assert schema.checker().feed(late) == late
    assert not schema.fits(late)


@pytest.mark.parametrize(
    "form",
    [
        lambda matching: {"not": matching},
        lambda matching: {"oneOf": [matching, {"type": "string"}]},
        lambda matching: {"if": matching, "then": False},
    ],
    ids=["not", "oneOf", "if"],
)
@pytest.mark.parametrize("others", [200, 2000])
def test_running_out_of_steps_never_makes_an_answer_fit(form, others):
    schema = compiled({"items": form({"pattern": r"^((?!foo).)*$"})})
    strings = [f"foo{at}" for at in range(others)]
    assert schema.fits(json.dumps(strings))
    assert not schema.fits(json.dumps([*strings, "a" * 500]))


def test_running_out_of_steps_frees_no_key_from_its_schema():
    schema = compiled({"patternProperties": {r"^((?!foo).)*$": False}})
    assert not schema.fits(json.dumps({**{f"foo{at}": 1 for at in range(200)}, "a" * 500: 1}))
