"""Mending only takes away wrapping and commas, and a stream gives the same data as the whole text."""

from itertools import product

from fuzz.inputs import chance_of, pieces, strict_json
from warmgate.structured.schemas import MAX_BLANKS, compile_schema
from warmgate.structured.streams.lane import Lane
from warmgate.structured.verdicts import Findings, ViolationError

WORDS = (
    b"<think>",
    b"</think>",
    b"```",
    b"```json\n",
    b"~~~",
    b"[1]",
    b"{x}",
    b",}",
    b",]",
    b'{"a":1}',
    b"\xef\xbb\xbf",
)
_SCHEMAS = [compile_schema(each) for each in (b"{}", b'{"type":"object"}', b'{"type":"array"}')]
_WRAPPINGS = (
    "%s",
    "```json\n%s\n```",
    "Here [1] it is:\n%s\nUse {it}.",
    "<think>{a}</think> %s",
    "So</think>%s",
)
_VALUES = ('{"a": [1, "],}", {"b": null},],}', '[1, "</think>"]', '"a"', "12")


def seeds():
    return [(wrapping % value).encode() for wrapping, value in product(_WRAPPINGS, _VALUES)]


def check(data):
    text, rng = data.decode(errors="ignore"), chance_of(data)
    for schema in _SCHEMAS:
        whole, streamed = mended(schema, text), mended_in_pieces(schema, pieces(text, rng))
        if whole is not None:
            assert whole.replace(",", "") in text.replace(",", "")
        if not schema.problems(text) and len(text) <= MAX_BLANKS:
            assert whole == text
            assert streamed is not None
        if streamed is not None:
            assert streamed.replace(",", "") in text.replace(",", "")
            assert whole is None or value_of(streamed) == value_of(whole)


def value_of(json):
    return strict_json(json, parse_int=str)


def mended(schema, text):
    try:
        return Findings().mend(schema, text)
    except ViolationError:
        return None


def mended_in_pieces(schema, parts):
    lane = Lane(schema)
    try:
        return "".join(map(lane.feed, parts)) + lane.close(Findings())
    except ViolationError:
        return None
