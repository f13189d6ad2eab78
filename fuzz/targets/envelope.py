"""A body is split if and only if `json` reads it, and its fields and its canonical form mean the same."""

import codecs
import json

from fuzz.inputs import strict_json
from fuzz.json_changes import Changer
from warmgate.core.envelope import MAX_DEPTH, MAX_FIELDS, Envelope
from warmgate.core.errors import ApiError

WORDS = (rb"\u00e9", rb"\ud83d", rb"\ude42", rb"\u0022", rb"\\", b'"model":', b'"Model"', b"1e999", b"[" * 60)
_BODIES = (
    {"model": "m", "messages": [{"role": "user", "content": 'é "[🙂\\u0041\n'}], "stream": True},
    {"model": "m", "temperature": 0.5, "n": 2, "input": [[], {"a": None, "b": {"a": -1e3}}]},
)
mutate = Changer(_BODIES).changed


def seeds():
    for body in _BODIES:
        yield json.dumps(body).encode()
        yield json.dumps(body, indent=1).encode()
        yield json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode()
    yield b'{"model":"a","mod\\u0065l":"b"}'
    yield b'{"a":%b%b}' % (b"[" * (MAX_DEPTH - 1), b"]" * (MAX_DEPTH - 1))


class Members(list):
    """An object with its order and its repeated names."""


def read(written):
    # Numbers are kept as they are written.
    return strict_json(written, object_pairs_hook=Members, parse_int=str.encode, parse_float=str.encode)


def depth_of(value):
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, list)]:
        depth += 1
        level = [inner[1] if isinstance(inner, tuple) else inner for each in level for inner in each]
    return depth


def fields_of(body):
    """None for a body that must be refused."""
    try:
        members = read(body.removeprefix(codecs.BOM_UTF8))
    except (ValueError, RecursionError):
        return None
    if not isinstance(members, Members) or len(members) > MAX_FIELDS or depth_of(members) > MAX_DEPTH:
        return None
    return dict(members) if len(dict(members)) == len(members) else None


def check(body):
    expected = fields_of(body)
    try:
        envelope = Envelope(body)
    except ApiError as error:
        refusal = error
    else:
        check_fields(envelope, expected)
        return
    assert refusal.status == 400
    assert refusal.message.encode()
    assert expected is None or "must be spelled" in refusal.message, refusal.message


def check_fields(envelope, expected):
    assert {name: read(bytes(raw)) for name, raw in envelope.fields.items()} == expected
    assert dict(read(envelope.canonical(()))) == dict(read(envelope.body())) == expected
    for name in expected:
        for kind in (bool, int, float, str):
            assert isinstance(envelope.read(name, kind), kind | None)
