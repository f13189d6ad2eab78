import json
import random

import pytest

from benchmarks.structured.corpora import pieces_of, rewritten, stopped_at
from warmgate.structured.schemas import Library, MisfitError, SchemaError, compile_schema


def compiled(schema, library=None):
    return compile_schema(json.dumps(schema).encode(), library)


def refusal(schema, library=None):
    with pytest.raises(SchemaError) as caught:
        compiled(schema, library)
    return caught.value


ORDER = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "minimum": 1},
        "状态": {"enum": ["已付", "open"]},
        "day": {"type": "string", "format": "date"},
        "note": {"anyOf": [{"type": "string", "maxLength": 3}, {"type": "null"}]},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}, "maxItems": 2},
    },
    "additionalProperties": False,
    "$defs": {"line": {"type": "object", "required": ["sku"]}},
}


@pytest.mark.parametrize(
    ("start", "pointer", "words"),
    [
        ("[", "", "type is array"),
        ('{"id": "', "/id", "type is string"),
        ('{"id": 0,', "/id", "minimum"),
        ('{"id": 1.5 ', "/id", "integer"),
        ('{"id": 01', "/id", "not JSON"),
        ('{"idd"', "", '"idd" is not allowed'),
        ('{"状态": "未付"', "/状态", "not one of"),
        ('{"状态": "close', "/状态", 'not one of ["open", "已付"]'),
        ('{"day": "2026-02-30"', "/day", "date"),
        ('{"note": "\\u4e00\\ud83d\\ude00ab', "/note", "longer than"),
        ('{"note": "\n', "/note", "not JSON"),
        ('{"note": "\\x', "/note", "not JSON"),
        ('{"note": ni', "/note", "not JSON"),
        ('{"lines": [{"sku": 1}, {}', "/lines/1", '"sku" is a required'),
        ('{"lines": [{"sku": 1}, {"sku": 1}, {', "/lines", "more than 2"),
        ("{'", "", "in place of a key"),
        ('{"id" 1', "", "in place of a colon"),
        ("{" + " " * 1025, "", "blanks"),
    ],
)
def test_a_text_is_stopped_at_its_first_hopeless_character(start, pointer, words):
    schema = compiled(ORDER)
    assert stopped_at(schema, start + "x" * 9) == len(start)
    with pytest.raises(MisfitError) as caught:
        schema.checker().feed(start)
    assert caught.value.problem.pointer == pointer
    assert words in caught.value.problem.message


def test_the_checker_agrees_with_the_parser_on_damaged_json():
    chance, schema, verdicts = random.Random(3), compiled({}), set()
    for _ in range(3000):
        text = rewritten([{"a": [1.5, -20, None, True], "é\n": {"b": "😀\\"}}, []], chance)
        at = chance.randrange(1, len(text))
        text = text[:at] + chance.choice(["", *'{}[]:"\\0.e-tn\x01']) + text[at + chance.randint(0, 1) :]
        checker = schema.checker()
        try:
            sent = "".join(map(checker.feed, pieces_of(text, chance)))
        except MisfitError:
            sent = None
        is_whole = sent == text and checker.rest is not None
        verdicts.add(is_whole)
        assert is_whole == (schema.problems(text) == []) or "\\u" in text, text
    assert verdicts == {True, False}


def test_problems_point_at_their_places():
    problems = compiled(ORDER).problems('{"id": 0, "lines": [{}]}')
    assert sorted(each.pointer for each in problems) == ["/id", "/lines/0"]


@pytest.mark.parametrize("text", ["NaN", '{"a": Infinity}', "{} {}", "", '"\\ud800"', '"\ud800"'])
def test_what_is_not_json_never_fits(text):
    assert "not JSON" in compiled({}).problems(text)[0].message


def test_endless_nesting_never_fits():
    assert "nested over" in compiled({}).problems("[" * 5000)[0].message


@pytest.mark.parametrize(
    ("schema", "pointer", "words"),
    [
        ({"properties": {"a/b": {"type": "strin"}}}, "/properties/a~1b/type", "a type is"),
        ({"items": {"pattern": "(a"}}, "/items/pattern", "regular expression"),
        ({"pattern": "(\\p{L}{500}){500}"}, "/pattern", "too large"),
        ({"items": {"$ref": "#/$defs/gone"}}, "/items/$ref", "#/$defs/gone"),
        ({"$schema": "mine"}, "/$schema", "drafts"),
        ({"required": "a"}, "/required", "array"),
        ({"description": "x" * 600_000}, "", "512 KB"),
        (json.loads('{"not":' * 101 + "{}" + "}" * 101), "/not" * 100, "nested"),
        ([], "", "an object"),
    ],
)
def test_a_bad_schema_is_refused_at_its_place(schema, pointer, words):
    error = refusal(schema)
    assert error.pointer == pointer
    assert words in error.message


def test_many_large_patterns_are_refused():
    assert "patterns" in refusal({"allOf": [{"pattern": f"\\p{{L}}{{50}}{at}"} for at in range(99)]}).message


def test_nothing_is_fetched(upstream, tmp_path):
    (file := tmp_path / "s.json").write_text("{}")
    for address in (f"{upstream.url}/s.json", file.as_uri()):
        assert refusal({"$ref": address}).pointer == "/$ref"
    assert upstream.calls == 0


def test_patterns_cannot_blow_up_and_may_look_ahead():
    for pattern in ("^(a+)+$", "^(?=a)(a+)+\\1$"):
        assert compiled({"pattern": pattern}).problems(json.dumps("a" * 99 + "b"))
    assert compiled({"pattern": "^(?!\\s*$).+"}).problems(json.dumps("a" * 100_000)) == []


def test_errors_are_not_listed_where_they_double_with_each_level():
    chain = {f"d{at}": {"anyOf": [{"$ref": f"#/$defs/d{at + 1}"}] * 2} for at in range(36)}
    chained = compiled({"$defs": chain | {"d36": {"type": "string"}}, "$ref": "#/$defs/d0"})
    assert len(chained.problems("1")) == 1
    nested = compiled({"anyOf": [{"type": "array", "items": {"$ref": "#"}}] * 2})
    assert nested.problems("[" * 60 + "1" + "]" * 60)[0].pointer == "/0" * 60


def test_a_list_under_items_is_a_tuple_unless_a_draft_is_named():
    schema = compiled({"items": [{"type": "string"}], "additionalItems": False})
    assert [bool(schema.problems(text)) for text in ('["a"]', "[1]", '["a", "b"]')] == [False, True, True]


@pytest.fixture
def library(tmp_path):
    person = {
        "$id": "https://example.com/person.json",
        "type": "object",
        "properties": {"家": {"$ref": "address.json"}, "age": {"$ref": "#/$defs/age"}, "kin": {"$ref": "#"}},
        "$defs": {"age": {"type": "integer"}},
    }
    (tmp_path / "Person.JSON").write_bytes(json.dumps(person, ensure_ascii=False).encode("gbk"))
    address = {"required": ["city"], "properties": {"owner": {"$ref": "person"}}}
    (tmp_path / "address.json").write_text(json.dumps(address, indent=1), "utf-8-sig", newline="\r\n")
    (tmp_path / "broken.json").write_text("{")
    return Library(tmp_path)


@pytest.mark.parametrize(
    "wrap", [lambda inner: inner, lambda inner: {"allOf": [inner], "$defs": {"person": False}}]
)
def test_named_schemas_are_filled_in(library, wrap):
    schema = compile_schema(compiled(wrap({"$ref": "person"}), library).standalone)
    assert schema.roots == {"object"}
    assert schema.problems('{"家": {"city": "x", "owner": {"age": 3}}, "kin": {"age": 1}}') == []
    wrong = schema.problems('{"家": {"owner": {"age": "3"}}, "kin": {"age": null}}')
    assert sorted(each.pointer for each in wrong) == ["/kin/age", "/家", "/家/owner/age"]


def test_a_part_of_a_named_schema_can_be_named(library):
    assert compiled({"$ref": "person#/$defs/age"}, library).roots == {"number"}


def test_a_name_that_cannot_be_used_is_refused(library):
    assert "`broken` cannot be used: it is not JSON" in refusal({"$ref": "broken"}, library).message
    for name in ("nobody", "../person"):
        assert refusal({"items": {"$ref": name}}, library).pointer == "/items/$ref"


def test_unevaluated_keywords_may_nest_deeply_only_through_references():
    def nested(levels):
        return json.loads('{"unevaluatedProperties": false, "allOf": [' * levels + "{}" + "]}" * levels)

    assert compiled(nested(6)).problems("{}") == []
    assert "$defs" in refusal(nested(40)).message


@pytest.mark.parametrize(
    "item",
    [
        {"required": [f"p{at}" for at in range(9000)]},
        {"enum": [f"a{at}" for at in range(40_000)]},
        {"anyOf": [{"const": at} for at in range(5000)]},
    ],
)
def test_errors_are_not_listed_where_a_wide_schema_meets_many_values(item):
    assert len(compiled({"items": item}).problems(json.dumps([{}] * 1900))) == 1


def test_unique_items_refuses_only_crowds_of_nearly_equal_numbers():
    schema = compiled({"uniqueItems": True})
    assert (
        "nearly equal" in schema.problems(f"[{','.join(f'1e{400 + at}' for at in range(9000))}]")[0].message
    )
    for values in (
        [at / 7 for at in range(9000)],
        [2**62 + at for at in range(900)],
        [f"1e{at}" for at in range(9000)],
    ):
        assert schema.problems(json.dumps(values)) == []
