import json
import random
from dataclasses import replace

import pytest

from tests.structured.shaping.wire import (
    ANSWER,
    BLOCKS,
    CODE,
    STAMP,
    STREAMS,
    TABLE,
    cut,
    events,
    random_text,
    shaped,
    streamed_blocks,
    whole_blocks,
)
from tests.support import samples
from warmgate.structured.shaping import BLOCK_TYPES, StreamShaper, shaped_reply
from warmgate.structured.shaping.layout import MOST_BLOCK


@pytest.mark.parametrize("api", STREAMS)
def test_every_type(api):
    blocks = whole_blocks(ANSWER, api)
    thought, _, code, table, _, image, _ = blocks
    assert {block["type"] for block in blocks} == BLOCK_TYPES
    assert thought["text"] == "Hm. Yes.\n"
    assert (code["language"], code["text"], code["raw"]) == (
        "python",
        "print('One. Two.')\n\nx = a | b\n",
        CODE,
    )
    assert (table["header"], table["rows"]) == (["Name", "Note"], [["A. B", "Yes. No | maybe"]])
    assert image == {
        "type": "image",
        "text": "a cat",
        "url": "cat.png",
        "raw": "![a cat](cat.png)",
        "index": 5,
        "choice": 0,
        "schema_version": 1,
        "tenant": "team-a",
        "trace_id": "trace-1",
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("One\ntwo\n\nthree", [("text", "One\ntwo\n\n"), ("text", "three")]),
        ("1. Run\n   ```\n   a\n     b\n   ```", [("text", "1. Run\n"), ("code", "a\n  b\n")]),
        ("````md\n```\n![a](b)\n````", [("code", "```\n![a](b)\n")]),
        ("> ~~~\r\n> a\r\n> ~~~\r\n", [("code", "a\r\n")]),
        ("```\ncut off", [("code", "cut off")]),
        ("a | b\n- | -\n1 | 2\nAfter", [("table", "a | b\n- | -\n1 | 2\n"), ("text", "After")]),
        ("a | b\n---\n", [("text", "a | b\n---\n")]),
        ("`![a](b)` [![c](d)](e)", [("text", "`![a](b)` [![c](d)](e)")]),
        ('![a](b_(1).png "Title")\n![c](<d e>)', [("image", "a"), ("image", "c")]),
        ("<think>cut off</thi", [("reasoning", "cut off</thi")]),
        ("Use <think> tags", [("text", "Use <think> tags")]),
    ],
)
def test_markdown(text, expected):
    assert [(block["type"], block["text"]) for block in whole_blocks(text)] == expected


@pytest.mark.parametrize("api", STREAMS)
def test_streamed_and_whole_blocks_agree_and_lose_nothing(api):
    chance = random.Random(4)
    for _ in range(200):
        text = random_text(chance)
        blocks = whole_blocks(text, api)
        assert "".join(block["raw"] for block in blocks) == text
        assert streamed_blocks(shaped(STREAMS[api](*cut(text, chance)), api, BLOCKS)) == blocks, text


@pytest.mark.parametrize("api", STREAMS)
def test_a_block_goes_out_when_it_is_complete(api):
    shaper = StreamShaper(api, BLOCKS, STAMP, 1.0)
    opening = STREAMS[api](CODE, "Later")[: 2 if api == "chat" else 3]
    (block,) = streamed_blocks(shaper.feed(b"".join(opening), 0.0))
    assert (block["raw"], shaper.due) == (CODE, None)


@pytest.mark.parametrize("api", STREAMS)
@pytest.mark.parametrize("ending", [b"", samples.event({"type": "error", "error": {"message": "No"}}, True)])
def test_a_failed_stream_gives_its_last_block_first(api, ending):
    opening = STREAMS[api]("Half")[: 2 if api == "chat" else 3]
    stream = shaped([*opening, ending], api, BLOCKS)
    assert [block["text"] for block in streamed_blocks(stream)] == ["Half"]
    assert stream.startswith(b"".join(opening))
    assert stream.endswith(ending)


def test_types_that_a_tenant_may_not_have_arrive_as_text():
    blocks = whole_blocks(ANSWER, stamp=replace(STAMP, allowed_blocks=frozenset()))
    assert {block["type"] for block in blocks} == {"text"}
    assert "".join(block["text"] for block in blocks) == ANSWER
    assert not any(block.keys() & {"language", "rows", "url"} for block in blocks)
    some = whole_blocks(CODE + TABLE, stamp=replace(STAMP, allowed_blocks=frozenset({"code"})))
    assert [block["type"] for block in some] == ["code", "text"]


@pytest.mark.parametrize(("allowed", "kind"), [(None, "reasoning"), (frozenset({"text"}), "text")])
def test_a_reasoning_field(allowed, kind):
    reply = samples.completion("Yes")
    reply["choices"][0]["message"]["reasoning_content"] = "Hm"
    body = shaped_reply("chat", json.dumps(reply).encode(), BLOCKS, replace(STAMP, allowed_blocks=allowed))
    found = [(block["type"], block["text"], block["raw"]) for block in json.loads(body)["blocks"]]
    assert found == [(kind, "Hm", ""), ("text", "Yes", "Yes")]


@pytest.mark.parametrize("opening", ["", "<think>", "```\n", "a|b\n-|-\n"])
@pytest.mark.parametrize("unit", ["x" * 100, "x" * 98 + "|\n"], ids=["one line", "lines"])
def test_a_huge_block_goes_on_in_another(opening, unit):
    text = opening + unit * 6000
    blocks = whole_blocks(text)
    assert "".join(block["raw"] for block in blocks) == text
    assert max(len(block["raw"]) for block in blocks) <= MOST_BLOCK + 100
    stream = samples.chat_stream(*cut(text, random.Random(5), 5000))
    assert streamed_blocks(shaped(stream, options=BLOCKS)) == blocks


def test_a_response_with_no_deltas_still_has_blocks():
    completed = samples.event({"type": "response.completed", "response": samples.response(ANSWER)}, True)
    ours, last = events(shaped([completed], "responses", BLOCKS))
    assert ours["blocks"] == last["response"]["blocks"] == whole_blocks(ANSWER)


@pytest.mark.parametrize("body", [b"", b"<html>", b"[]", b'{"choices": 1}', b'{"a":"\xff"}', b"[" * 99_999])
def test_an_unreadable_reply_is_unchanged(body):
    assert shaped_reply("chat", body, BLOCKS, STAMP) == body
