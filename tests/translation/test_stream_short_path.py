"""The short path for an ordinary delta gives what reading every event in full gives."""

import json
import random

import pytest

from tests.support.needs import data_folder
from tests.translation.reply_support import (
    APIS,
    DIRECTIONS,
    DONE,
    calling,
    chunk,
    damaged,
    event,
    parsed,
    split,
    terms,
    texts,
    whole_events,
)
from warmgate.core.errors import ApiError
from warmgate.dialects.translation.replies import StreamTranslator
from warmgate.dialects.translation.terms import CallersTool

PIECES = ("a", "你好", " ", "", "<", "<think>", "</think>", "nu", "ll", '{"input":"', '"}', "\\", "n", "%d")
TOOLS = {"patch": CallersTool("patch", is_custom=True)}


class LongWay(StreamTranslator):
    def _continued(self, data):
        return None


class Counting(StreamTranslator):
    read_in_full = 0

    def _read_in_full(self, data):
        self.read_in_full += 1
        super()._read_in_full(data)


def outcome(kind, chunks, given):
    translator, sent = kind(given), []
    try:
        for each in chunks:
            sent.append(translator.feed(each))
    except ApiError as error:
        return sent, error.message
    return sent, translator.finish(True), translator.is_faithful, translator.dropped, translator.output


def chat_event(rng):
    index, call_id, name = rng.choice((0, 0, 1, None)), rng.choice("xy"), rng.choice(("f", "patch"))
    detail = {"type": "reasoning.text", "text": "t"}
    return rng.choice(
        (
            lambda text: chunk(content=text),
            lambda text: chunk(role="assistant", content="", reasoning=text),
            lambda text: chunk(reasoning_content=text, content=rng.choice((None, "b"))),
            lambda text: chunk(reasoning=text, reasoning_details=rng.choice(([], [detail]))),
            lambda text: chunk(rng.choice((None, "length")), content=text),
            lambda text: chunk(refusal=text),
            lambda text: calling(index, call_id, name, text),
            lambda text: calling(index, call_id, name, text) + calling(index, arguments=text),
            lambda text: calling(0, arguments=text),
        )
    )


def messages_event(rng):
    index = rng.randrange(3)
    block = rng.choice(({"type": "text"}, {"type": "thinking"}, {"type": "tool_use", "name": "patch"}))
    kind, field = rng.choice(
        (
            ("text", "text"),
            ("thinking", "thinking"),
            ("input_json", "partial_json"),
            ("signature", "signature"),
        )
    )
    return rng.choice(
        (
            lambda _: event("content_block_start", index=index, content_block=block),
            lambda _: event("content_block_stop", index=index),
            *[
                lambda text: event(
                    "content_block_delta", index=index, delta={"type": f"{kind}_delta", field: text}
                )
            ]
            * 3,
        )
    )


def responses_event(rng):
    place = rng.choice(({"output_index": 1}, {"output_index": 2}, {"item_id": "x"}, {"item_id": "y"}))
    item = {"id": place.get("item_id"), "type": "function_call", "name": rng.choice(("f", "patch"))}
    kind = rng.choice(("output_text", "refusal", "reasoning_summary_text", "function_call_arguments"))
    moment = rng.choice(("added", "added", "done"))

    def delta(text):
        return event(f"response.{kind}.delta", **place, summary_index=rng.randrange(4) // 3, delta=text)

    return rng.choice((lambda _: event(f"response.output_item.{moment}", **place, item=item), delta, delta))


def unruly_stream(api, rng):
    """Runs of like events, in an order that no provider would keep to."""
    before, first, after = texts(api, "a")
    events = before + first * rng.randint(0, 1)
    for _ in range(12):
        make = {"chat": chat_event, "messages": messages_event, "responses": responses_event}[api](rng)
        events += [make(rng.choice(PIECES)) for _ in range(rng.randint(1, 5))]
    return b"".join(events + after)


@pytest.mark.parametrize(("upstream", "caller"), DIRECTIONS)
def test_any_order_of_events_and_any_framing(upstream, caller):
    for seed in range(200):
        rng = random.Random(seed)
        options = {"lifts_think_tags": seed % 2 == 0, "shows_reasoning": seed % 3 > 0, "tools": TOOLS}
        given, stream = terms(upstream, caller, **options), unruly_stream(upstream, rng)
        events = whole_events(stream)
        with_crlf = [each.replace(b"\n", b"\r\n") for each in events]
        chunks = rng.choice((events, events, with_crlf, split(stream, rng, 20)))
        assert outcome(StreamTranslator, chunks, given) == outcome(LongWay, chunks, given), seed


@pytest.mark.parametrize(("upstream", "caller"), DIRECTIONS)
def test_a_damaged_delta(upstream, caller):
    before, deltas, after = texts(upstream, "a", "b", "c")
    rng, given = random.Random(3), terms(upstream, caller)
    lead = deltas[1].partition(b"{")[0]
    for _ in range(300):
        odd = lead + json.dumps(damaged(parsed(deltas[1])[0], rng)).encode() + b"\n\n"
        chunks = [*before, deltas[0], odd, deltas[2], *after]
        short, long = outcome(StreamTranslator, chunks, given), outcome(LongWay, chunks, given)
        # The short path does not look at the fields that only a stream's first event needs.
        assert short == long or "`$.model`" in long[1], odd


def test_every_recording(subtests):
    for file in sorted(data_folder("recordings").glob("*-stream*.json")):
        api, events = file.stem.split("-")[1], whole_events(json.loads(file.read_text())["body"].encode())
        for given in (terms(api, caller) for caller in APIS if caller != api):
            with subtests.test(f"{file.stem} to {given.caller_api}"):
                assert outcome(StreamTranslator, events, given) == outcome(LongWay, events, given)


@pytest.mark.parametrize("at_once", [1, 4])
@pytest.mark.parametrize(("upstream", "caller"), DIRECTIONS)
def test_text_takes_the_short_path(upstream, caller, at_once):
    before, deltas, _ = texts(upstream, *["你好"] * 100)
    translator = Counting(terms(upstream, caller))
    for each in [*before, *[b"".join(deltas[:at_once])] * 25]:
        translator.feed(each)
    assert translator.read_in_full == len(before) + 1


@pytest.mark.parametrize("name", ["f", "patch"])
def test_arguments_take_the_short_path(name):
    translator = Counting(terms("chat", "responses", tools=TOOLS))
    for each in [calling(0, "c", name, '{"input":"'), *[calling(arguments="a\\n")] * 50, DONE]:
        translator.feed(each)
    assert translator.read_in_full == 2
