"""Each case goes through the whole text's way and, split at random, through the stream's."""

import random

import pytest

from benchmarks.structured.corpora import pieces_of
from warmgate.structured.schemas import compile_schema
from warmgate.structured.streams.lane import Lane
from warmgate.structured.verdicts import Findings, ViolationError

OBJECT, LIST, WORD = b'{"type":"object"}', b'{"type":"array"}', b'{"type":["string","number"]}'
JSON = '{"a": [1, "x,] ``` </think>"], "b": {}}'


def outcomes(schema, text):
    schema, chance, found = compile_schema(schema), random.Random(1), set()
    for pieces in [None, [text], *(list(pieces_of(text, chance)) for _ in range(20))]:
        findings, lane = Findings(), Lane(schema)
        try:
            if pieces is None:
                json = findings.mend(schema, text)
            else:
                json = "".join(map(lane.feed, pieces)) + lane.close(findings)
            found.add((json, " ".join(sorted(findings.mended))))
        except ViolationError:
            found.add(None)
    return found


@pytest.mark.parametrize(
    ("schema", "text", "json", "mended"),
    [
        (OBJECT, JSON, JSON, ""),
        (OBJECT, f"\n {JSON}\n", f"\n {JSON}\n", ""),
        (OBJECT, f"```json\n{JSON}\n```", JSON, "fence"),
        (OBJECT, f"```JSON\r\n{JSON}\r\n```\r\n", JSON, "fence"),
        (OBJECT, f"```{JSON}", JSON, "fence"),
        (OBJECT, f"Here it is: {JSON} Hope that helps!", JSON, "prose"),
        (OBJECT, f"好的，结果如下：\n```\n{JSON}\n```\n以上。", JSON, "fence prose"),
        (OBJECT, f"I filled in {{name}} as in [1]. It is {JSON}, see [2]", JSON, "prose"),
        (OBJECT, '{"a": 1}\nNote: the "a" field is a guess.', '{"a": 1}', "prose"),
        (OBJECT, f'<think>Perhaps {{"a": 0}} or {{</think>\n\n{JSON}', JSON, "think"),
        (OBJECT, "<think>hm</think>```json\n{}\n```", "{}", "fence think"),
        (OBJECT, 'Perhaps {"a": 0} would do.</think>{"a": 1}', '{"a": 1}', "think"),
        (OBJECT, '{"a": [1, 2, ], "b": ",}",\n}', '{"a": [1, 2 ], "b": ",}"\n}', "trailing-comma"),
        (LIST, "The list: [7]", "[7]", "prose"),
        (LIST, "As [1] says, they are [2, 3].", "[2, 3]", "prose"),
        (OBJECT, '{"a": 1}\n\n[1] A source', '{"a": 1}', "prose"),
        (LIST, "The list:\n[1, 2,]", "[1, 2]", "prose trailing-comma"),
        (WORD, '```json\n"yes"\n```', '"yes"', "fence"),
        (WORD, "<think>6 x 7</think> 42", "42", "think"),
    ],
)
def test_wrapping_is_taken_off(schema, text, json, mended):
    assert outcomes(schema, text) == {(json, mended)}


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        (OBJECT, '{"items": [{"a": 1}, {"a": 2'),
        (OBJECT, 'Here: {"items": {"a": 1}, "more": "cut'),
        (OBJECT, '[{"a": 1}]'),
        (OBJECT, '{"a": 1}\n{"a": 2}'),
        (OBJECT, 'First: {"a": 1}. No, rather: {"a": 2}'),
        (OBJECT, '{"a": 1}, "b": 2}'),
        (OBJECT, '{"a": 1}}'),
        (OBJECT, '"b": 2, "c": {"a": 1}'),
        (OBJECT, 'So: {outer: {"a": 1}}'),
        (OBJECT, "{'a': 1}"),
        (OBJECT, '{"a": [,]}'),
        (OBJECT, '{"a": 1,,}'),
        (OBJECT, '<think>It may be {"a": 1}'),
        (OBJECT, "I cannot say."),
        (OBJECT, ""),
        (OBJECT, '{"a": 1}\n[1, 2, 3]'),
        (OBJECT, '[7]\n{"a": 1}'),
        (OBJECT, 'Try:\n{"a": 0}\n</think>I cannot say.'),
        pytest.param(OBJECT, 'x {"a": "' + '\\"' * 30_000 + '\\\n",}', id="a broken string of escapes"),
        (LIST, "I cannot list them; see note [1]."),
        (WORD, "It is 42"),
        (WORD, '"Yes" she said'),
        (b"{}", '"Take [1, 2] now" she said'),
    ],
)
def test_data_is_never_dropped_or_completed(schema, text):
    assert outcomes(schema, text) == {None}


@pytest.mark.parametrize("lead", ["", "```json\n", "Sure: ", "<think>x</think>\n"])
def test_json_passes_as_it_comes(lead):
    lane = Lane(compile_schema(OBJECT))
    assert "".join(map(lane.feed, lead + '{"a": "b')) == '{"a": "b'


@pytest.mark.parametrize("start", ["", "Well,", '{"a":', "{}", "<think>"])
def test_endless_blanks_are_stopped(start):
    lane = Lane(compile_schema(OBJECT))
    with pytest.raises(ViolationError):
        list(map(lane.feed, [start, *[" \n"] * 600]))
