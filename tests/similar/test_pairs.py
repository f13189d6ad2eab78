import json

import pytest

from warmgate.core.errors import SetupError
from warmgate.similar.evaluation import pairs
from warmgate.similar.evaluation.pairs import Pair, read_pairs

EXPECTED = [Pair("你好, 世界", 'Say "hi"', True), Pair("on; off", " off", False)]
OBJECTS = [{"a": pair.a, "b": pair.b, "same": pair.same} for pair in EXPECTED]
FORMS = {
    "lines": "\n\n".join(json.dumps(each, ensure_ascii=False) for each in OBJECTS),
    "array": json.dumps(OBJECTS, indent=2),
    "commas": 'id,Q 1,QUESTION_2,is_duplicate\n1,"你好, 世界","Say ""hi""",TRUE\n,,,\n2,on; off, off,0.0\n',
    "semicolons": 'sep=;\n标签;问题一;问题二;\n是;你好, 世界;Say "hi";\n否;"on; off"; off;\n',
    "tabs": 'My pairs\n\nsentence1\tsentence2\tlabel\n你好, 世界\t"Say ""hi"""\tYes\non; off\t off\tno',
    "no header": '你好, 世界\tSay "hi"\t1.0E+00\non; off\t off\t0\n',
    "padded": 'a, b, same\n"你好, 世界", Say "hi", 1\non; off, " off", 0\n',
}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "pairs.txt"
        path.write_bytes(text.encode(encoding))
        return read_pairs(path)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pairs(read, form):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "gbk"):
        for ending in ("\n", "\r\n", "\r"):
            assert read(FORMS[form].replace("\n", ending), encoding) == EXPECTED


def test_kinds_are_optional(read):
    assert [pair.kind for pair in read("a,b,same,Category\nx,y,1, typo\nx,y,1,\nx,y,1")] == [
        "typo",
        None,
        None,
    ]
    assert read('{"a": "x", "b": "y", "label": 1, "kind": 3}') == [Pair("x", "y", True, "3")]


def test_a_stray_quote_in_a_tsv_swallows_no_line(read):
    assert read('a\tb\tsame\n"x\ty\t1\n5"\tz\t0\n') == [Pair('"x', "y", True), Pair('5"', "z", False)]
    assert read('a\tb\tsame\n"two\nlines"\ty\t1\n') == [Pair("two\nlines", "y", True)]


GOOD = '{"a": "x", "b": "y", "same": true}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "no pairs"),
        ("[]", "no pairs"),
        ("a,b,same\n", "no pairs"),
        ("one,two,three\nx,y,1\n", "line 1: 'one,two,three' does not name the columns"),
        ("x,y\nx,y,1\n", "line 1: 'x,y' does not name"),
        ("lost row\nx,y,1\n", "line 1: 'lost row' does not name"),
        ("a,b,score\nx,y,1\n", "line 1: no label"),
        ("a,b,same,label\nx,y,1,0\n", "line 1: both 'same' and 'label'"),
        ('a,b,same\n"x\ny",z,1\nx,y,0.5\n', "line 4: the label is '0.5'"),
        ("sep=;\na;b;same\nx;y;-1\n", "line 3: the label is '-1'"),
        ("a,b,same\nx,y,\n", "line 2: the label is ''"),
        ("a,b,same\nx,y,1,0\n", "line 2: 4 cells for 3 columns"),
        ("a\tb\tsame\nx\ty\n", "line 2: only 2 of the 3 cells"),
        ('a,b,same\n"x,y,1\nx,y,1\n', "line 2: a quote is out of place"),
        ("a,b,same\nx, ,1\n", "line 2: the second question is empty"),
        ("a,b,same\n" + "x" * 100_001 + ",y,1", "line 2: the first question is over"),
        (f'{GOOD}\n{{"a": "x"\n{GOOD}', "line 2: the object is not valid JSON"),
        (f"// pairs\n{GOOD}", "line 1: remove what comes before the JSON"),
        (f"{GOOD}\n3", "line 2: expected an object"),
        (f"[{GOOD},\n{GOOD}", "line 2: the array has no closing"),
        (f"[{GOOD}]\n[{GOOD}]", "line 1: there is more after"),
        ('{"a": "x", "a": "z", "b": "y", "same": 1}', "line 1: both 'a' and 'a'"),
        ('{"a": ["x"], "b": "y", "same": 1}', "line 1: the first question is empty or not text"),
        ('{"a": "\\ud83d", "b": "y", "same": 1}', "surrogate"),
        ('{"a": "x", "b": "y", "same": null}', "the label is None"),
        ('{"a":' + "[" * 200_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_file_and_line(read, text, message):
    with pytest.raises(SetupError) as error:
        read(text)
    assert "pairs.txt" in str(error.value)
    assert message in str(error.value)


def test_too_many_pairs_and_workbooks_are_refused(read, monkeypatch, tmp_path):
    monkeypatch.setattr(pairs, "MAX_PAIRS", 2)
    with pytest.raises(SetupError, match="over 2 pairs"):
        read(GOOD * 3)
    with pytest.raises(SetupError, match="save it as CSV"):
        read_pairs(tmp_path / "pairs.xlsx")
