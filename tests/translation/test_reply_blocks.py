"""Tool calls, reasoning, citations and usage on their way from one API to another."""

import json

import pytest
from msgspec import Raw

from tests.translation.reply_readers import gist
from tests.translation.reply_support import (
    DONE,
    call,
    calling,
    chunk,
    completion,
    event,
    parsed,
    plain,
    streamed,
    terms,
)
from warmgate.core.errors import ApiError
from warmgate.dialects.translation.replies import StreamTranslator
from warmgate.dialects.translation.sealing import Opaque, unseal
from warmgate.dialects.translation.terms import CallersTool

SIGNED = {"google": {"thought_signature": "sig"}}


@pytest.fixture
def blocks_of(sdks):
    """The blocks that Anthropic's SDK reads from a Chat upstream's chunks."""

    def read(*chunks, **options):
        sent, _ = streamed([*chunks, chunk("stop"), DONE], "chat", "messages", **options)
        return sdks.stream("messages", sent).to_dict(warnings=False)["content"]

    return read


def message(*blocks, stop_reason="end_turn", **fields):
    return {"content": blocks, "stop_reason": stop_reason, **fields}


def response(*items, **fields):
    return {"status": "completed", "output": items, **fields}


def as_stream(reply):
    return [event("message_start", message=reply), event("message_stop")]


def test_text_then_two_calls_have_indices_0_and_1():
    uses = [{"type": "tool_use", "id": name, "name": name, "input": {"n": 1}} for name in "ab"]
    sent, _ = streamed(as_stream(message({"type": "text", "text": "Hi"}, *uses)), "messages", "chat")
    deltas = [choice["delta"] for each in parsed(sent) for choice in each["choices"]]
    calls = [each["tool_calls"][0] for each in deltas if "tool_calls" in each]
    assert [(each["index"], each.get("id")) for each in calls] == [(0, "a"), (0, None), (1, "b"), (1, None)]


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([call(0, "a", "f", '{"x":1}')], [{"x": 1}]),
        ([call(0, "a", "f", {"x": 1})], [{"x": 1}]),
        ([call(0, "a", "f", ""), call(1, "b", "f", "nu"), call(1, arguments="ll")], [{}, {}]),
        ([call(0, "a", "f", '{"x":1}'), call(0, "b", "f", '{"x":2}')], [{"x": 1}, {"x": 2}]),
        ([call(None, "", "f", '{"x":'), call(None, arguments="1}"), call(None, "", "f")], [{"x": 1}, {}]),
        ([call(0, "a", "f", '{"x":'), call(0, "a", "f", "1}")], [{"x": 1}]),
        ([call(0, "a", "f", '{"x":'), call(0, "other", "", "1}")], [{"x": 1}]),
        ([call(0, "a", None, '{"x":'), call(0, None, "f", "1}")], [{"x": 1}]),
        ([call(3, "a", "f"), call(7, "a", "f"), call(7, arguments='{"x":2}')], [{}, {"x": 2}]),
    ],
)
def test_providers_ways_of_sending_calls(blocks_of, pieces, expected):
    blocks = blocks_of(*(chunk(tool_calls=[each]) for each in pieces))
    assert [(each["name"], each["input"]) for each in blocks] == [("f", each) for each in expected]
    assert len({each["id"] for each in blocks} - {""}) == len(expected)
    assert blocks_of(chunk(tool_calls=pieces)) == blocks


def test_what_follows_a_whole_call_does_not_wait():
    translator = StreamTranslator(terms("chat", "messages"))
    assert b"first" in translator.feed(calling(0, "a", "f", '{"first":1}'))
    assert b"second" in translator.feed(calling(1, "b", "f", '{"second":1}'))
    assert b"third" in translator.feed(chunk(content="third"))


def test_a_nameless_call_is_an_error():
    with pytest.raises(ApiError, match="no name"):
        plain(completion(tool_calls=[call(0, "a")]), "chat", "messages")


def test_broken_arguments_never_pass_for_a_sound_call():
    body, translated = plain(completion("length", tool_calls=[call(0, "a", "f", '{"x')]), "chat", "messages")
    assert (body["content"][0]["input"], body["stop_reason"]) == ({"INVALID_JSON": '{"x'}, "max_tokens")
    assert not translated.is_faithful


def test_aliases_and_namespaces_are_restored():
    tools = {"short": CallersTool("n" * 90, "mcp__files")}
    body, translated = plain(completion(tool_calls=[call(0, "a", "short")]), "chat", "responses", tools=tools)
    assert [(each["name"], each["namespace"]) for each in body["output"]] == [("n" * 90, "mcp__files")]
    assert json.loads(translated.output) == body["output"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('{"input": "a\\nb"}', "a\nb"),
        ('{"why": 1, "input": "a"}', "a"),
        ('{"input": "\\d+ \\ud83d"}', "\\d+ \ufffd"),
        ("*** Begin Patch", "*** Begin Patch"),
        ('{"patch": "a"}', '{"patch": "a"}'),
        ("{}", ""),
    ],
)
def test_a_custom_tool_gets_its_raw_input(arguments, expected):
    tools = {"patch": CallersTool("patch", is_custom=True)}
    body, _ = plain(
        completion(tool_calls=[call(0, "a", "patch", arguments)]), "chat", "responses", tools=tools
    )
    assert [(each["type"], each["input"]) for each in body["output"]] == [("custom_tool_call", expected)]


def test_a_custom_call_passes_between_openais_apis_unchanged():
    item = {"type": "custom_tool_call", "call_id": "a", "name": "run", "input": '{"input": "x"}'}
    options = {"tools": {"run": CallersTool("run", is_custom=True)}}
    body, _ = plain(response(item), "responses", "chat", **options)
    assert item.items() <= plain(body, "chat", "responses", **options)[0]["output"][0].items()


def test_the_schema_tools_arguments_are_the_text(sdks):
    reply = message(
        {"type": "tool_use", "id": "t", "name": "json", "input": {"a": 1}}, stop_reason="tool_use"
    )
    sent, translator = streamed(as_stream(reply), "messages", "chat", schema_tool="json")
    read = gist("chat", sdks.stream("chat", sent))
    assert (read.text, read.calls, read.stop) == ('{"a": 1}', [], "end")
    assert translator.dropped == ()


@pytest.mark.parametrize(
    "thought",
    [
        {"reasoning_content": "Hm"},
        {"reasoning": "Hm"},
        {"reasoning": "Hm", "reasoning_content": "Hm"},
        {"reasoning_details": [{"type": "reasoning.summary", "summary": "Hm"}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]},
    ],
)
def test_reasoning_in_every_spelling(blocks_of, thought):
    thinking, text = blocks_of(chunk(**thought), chunk(**thought), chunk(content="Yes"))
    assert (thinking["thinking"], text["text"]) == ("HmHm", "Yes")
    assert unseal(thinking["signature"]).issuer == "up"


def test_signatures_reach_chat_callers_with_their_text(sdks):
    thinking = [{"type": "thinking", "thinking": text, "signature": f"s-{text}"} for text in ("a", "")]
    reply = message(*thinking, {"type": "redacted_thinking", "data": "d"}, {"type": "text", "text": "Hi"})
    from_stream = sdks.stream("chat", streamed(as_stream(reply), "messages", "chat")[0]).to_dict(
        warnings=False
    )
    payloads = [{"signature": "s-a", "thinking": "a"}, {"signature": "s-", "thinking": ""}, {"data": "d"}]
    for body in (from_stream, plain(reply, "messages", "chat")[0]):
        details = body["choices"][0]["message"]["reasoning_details"]
        assert [unseal(each["data"]) for each in details] == [Opaque("up", "messages", p) for p in payloads]


def test_summaries_and_encrypted_reasoning_make_one_block(sdks):
    summary = [{"type": "summary_text", "text": text} for text in ("ab", "c")]
    item = {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "e"}
    deltas = [
        event("response.reasoning_summary_text.delta", item_id="rs_1", summary_index=index, delta=text)
        for index, text in ((0, "a"), (0, "b"), (1, "c"))
    ]
    sent, _ = streamed(
        [*deltas, event("response.completed", response=response(item))], "responses", "messages"
    )
    [block] = plain(response(item), "responses", "messages")[0]["content"]
    assert sdks.stream("messages", sent).content[0].to_dict() == block
    assert block["thinking"] == "ab\n\nc"
    assert unseal(block["signature"]).payload == {"encrypted_content": "e", "id": "rs_1"}


@pytest.mark.parametrize("shows_reasoning", [True, False])
def test_reasoning_details_are_put_back_together(blocks_of, shows_reasoning):
    kind = {"type": "reasoning.text", "index": 0}
    fragments = [kind | {"text": "a", "signature": ""}, kind | {"text": "b"}, kind | {"signature": "s"}]
    chunks = [chunk(reasoning=each.get("text"), reasoning_details=[each]) for each in fragments]
    block, _ = blocks_of(*chunks, chunk(content="Hi"), shows_reasoning=shows_reasoning)
    assert block.get("thinking") == ("ab" if shows_reasoning else None)
    sealed = block["signature" if shows_reasoning else "data"]
    assert unseal(sealed).payload == {"reasoning_details": [kind | {"text": "ab", "signature": "s"}]}


def test_hidden_reasoning_that_nobody_needs_back_is_left_out(blocks_of):
    blocks = blocks_of(chunk(reasoning="a"), chunk(reasoning="b"), chunk(content="Hi"), shows_reasoning=False)
    assert [each["text"] for each in blocks] == ["Hi"]


@pytest.mark.parametrize(
    "delta",
    [
        {"tool_calls": [call(None, "", "f", "{}", extra_content=SIGNED)]},
        {"tool_calls": [call(None, "", "f", "{}")], "extra_content": SIGNED},
    ],
)
def test_a_thought_signature_comes_just_before_its_call(blocks_of, delta):
    redacted, use = blocks_of(chunk(**delta), shows_reasoning=False)
    assert unseal(redacted["data"]) == Opaque("up", "chat", {"extra_content": SIGNED, "call_id": use["id"]})


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("\n<think>\na <b> </thin c</think>\n\nYes <think>", ["a <b> </thin c", "Yes <think>"]),
        ("<think>\n\n</think>\n\nYes", [None, "Yes"]),
        ("<think>cut </thi", ["cut </thi", None]),
        (" Use <think>x</think>", [None, " Use <think>x</think>"]),
        (" <thi", [None, " <thi"]),
    ],
)
def test_think_tags_are_lifted_whatever_the_splits(written, expected):
    for pieces in (list(written), *([written[:at], written[at:]] for at in range(len(written)))):
        chunks = [*(chunk(content=each) for each in pieces), chunk("stop"), DONE]
        items = json.loads(streamed(chunks, "chat", "responses", lifts_think_tags=True)[1].output)
        said = [(each["type"], (each.get("summary") or each["content"])[0]["text"]) for each in items]
        assert said == [each for each in zip(("reasoning", "message"), expected, strict=True) if each[1]]
    assert plain(completion(content=written), "chat", "messages")[0]["content"][0]["text"] == written


def test_citations_cover_the_same_words_in_every_api(sdks):
    source = {"url": "https://a.example", "title": "A"}
    cited = {"type": "text", "text": "天是蓝的", "citations": [source]}
    reply = message({"type": "text", "text": "So: "}, cited, cited)
    sent, _ = streamed(as_stream(reply), "messages", "chat")
    chat = sdks.stream("chat", sent).to_dict(warnings=False)
    spans = [each["url_citation"] for each in chat["choices"][0]["message"]["annotations"]]
    assert spans == [source | {"start_index": at, "end_index": at + 4} for at in (4, 8)]
    by_responses, _ = plain(plain(reply, "messages", "responses")[0], "responses", "chat")
    assert [each["url_citation"] for each in by_responses["choices"][0]["message"]["annotations"]] == spans
    [block] = plain(chat, "chat", "messages")[0]["content"]
    assert [(each["url"], each["title"]) for each in block["citations"]] == [tuple(source.values())] * 2


@pytest.mark.parametrize(
    ("upstream", "reply", "dropped"),
    [
        ("chat", completion(content="a", audio={"data": "x"}, images=[{}]), ("audio", "images")),
        ("chat", completion(content=["a", {"type": "image_url"}]), ("image_url",)),
        ("messages", message({"type": "text", "text": "a", "citations": [{"page": 1}]}), ("citation",)),
        ("messages", message({"type": "新\r\nkind"}), ("___kind",)),
        ("responses", response({"type": "image_generation_call"}), ("image_generation_call",)),
    ],
)
def test_what_cannot_be_carried_is_named(upstream, reply, dropped):
    _, translated = plain(reply, upstream, "messages" if upstream == "chat" else "chat")
    assert (translated.dropped, translated.is_faithful) == (dropped, False)


def test_cached_tokens_leave_anthropics_input_count_and_come_back():
    usage = {
        "prompt_tokens": 12_000,
        "completion_tokens": 30,
        "total_tokens": 12_030,
        "prompt_tokens_details": {"cached_tokens": 11_008, "cache_write_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 20},
    }
    sent, _ = streamed([chunk("stop", {"usage": usage}, content="a"), DONE], "chat", "messages")
    counts = parsed(sent)[-2]["usage"]
    assert (counts["input_tokens"], counts["cache_read_input_tokens"]) == (992, 11_008)
    assert parsed(streamed([sent], "messages", "chat")[0])[-1]["usage"] == usage


@pytest.mark.parametrize("caller", ["messages", "responses"])
def test_reasoning_that_only_the_total_counts_is_output(caller):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    sent, _ = streamed([chunk("stop", {"usage": usage}, content="a"), DONE], "chat", caller)
    last = parsed(sent)[-2] if caller == "messages" else parsed(sent)[-1]["response"]
    assert last["usage"]["output_tokens"] == 105


def test_cache_writes_count_as_input():
    usage = {"input_tokens": 1, "cache_creation_input_tokens": 20, "output_tokens": 3}
    body, _ = plain(message(usage=usage), "messages", "responses")
    assert (body["usage"]["input_tokens"], body["usage"]["total_tokens"]) == (21, 24)
    assert usage.items() <= plain(body, "responses", "messages")[0]["usage"].items()


def test_a_stop_sequence_is_named_if_the_upstream_names_it():
    reply = completion(content="a")
    reply["choices"][0]["stop_reason"] = "END"
    body, _ = plain(reply, "chat", "messages", stop_sequences=("END",))
    assert (body["stop_reason"], body["stop_sequence"]) == ("stop_sequence", "END")


def test_a_response_repeats_the_request_and_fills_in_what_the_upstream_left_out():
    echo = {"instructions": Raw(b'"Be brief"'), "tool_choice": Raw(b'"none"'), "id": Raw(b"1")}
    body, _ = plain(completion(content="a"), "chat", "responses", echo=echo)
    expected = {"id": "resp_wg_ab12", "model": "asked", "created_at": 7}
    assert (expected | {"instructions": "Be brief", "tool_choice": "none"}).items() <= body.items()


def test_text_around_the_schema_tool_is_no_part_of_the_answer(blocks_of):
    before, after = [chunk(content="Su"), chunk(content="re!")], chunk(content="Done.")
    answers = [calling(at, f"c{at}", "json", '{"a":1}') for at in range(2)]
    assert blocks_of(*before, *answers, after, schema_tool="json") == [{"type": "text", "text": '{"a":1}'}]
    assert blocks_of(*before, schema_tool="json") == [{"type": "text", "text": "Sure!"}]
    whole = completion(content="Sure!", tool_calls=[call(0, "c", "json", '{"a":1}')])
    assert plain(whole, "chat", "messages", schema_tool="json")[0]["content"][0]["text"] == '{"a":1}'


@pytest.mark.parametrize("pieces", [("get_", "weather"), ("get_weather",) * 2, ("get_", "get_weather")])
def test_a_name_in_pieces_is_one_name(blocks_of, pieces):
    first, second = pieces
    blocks = blocks_of(calling(0, "a", first), calling(0, None, second, '{"a":1}'), calling(1, "b", "bare"))
    assert [(each["name"], each["input"]) for each in blocks] == [("get_weather", {"a": 1}), ("bare", {})]


def test_a_name_that_goes_on_after_its_arguments_is_an_error():
    with pytest.raises(ApiError, match="name went on"):
        streamed([calling(0, "a", "get_", "{"), calling(0, None, "weather", "}")], "chat", "messages")


def test_a_character_that_is_split_between_chunks_is_joined(blocks_of):
    pieces = ("a", "b\ud83d", "\ude42\ud83d", "\ude42", "c")
    assert blocks_of(*(chunk(content=each) for each in pieces))[0]["text"] == "ab🙂🙂c"
