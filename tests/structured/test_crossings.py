"""Every API in front of every other, read by the official SDKs: plain, live and held."""

import json
from itertools import product

import anthropic
import openai
import pytest

from tests.structured.scripts import heard, say, strict_tool
from tests.structured.test_checked_calls import BAD, GOOD, HELD, PATHS, SCHEMA, request
from tests.support.samples import MESSAGES

LEAD = 'I will send:\n{"x": 1} now.'
LOOSE = {"type": "object"}
WITH_COMMA = GOOD[:-1] + ",}"


@pytest.fixture(params=["chat", "responses", "messages"])
def api(request):
    return request.param


@pytest.fixture
def gateway(start, upstream, api):
    upstreams = {"main": {"url": upstream.url, "apis": [api]}}
    return start(upstreams=upstreams, cache={"when": "never"}, structured={"retries": 0})


@pytest.fixture
def outcomes(sdks, upstream):
    def in_every_way(text="", calls=(), ending=None, tool=None, paths=PATHS):
        upstream.script = lambda turn: say(turn, text, [("f", each) for each in calls], ending)
        found = []
        for path, (stream, headers) in product(paths, [(False, None), (True, None), (True, HELD)]):
            body = request(path, stream=stream) | ({"tools": [strict_tool(path, tool)]} if tool else {})
            try:
                said, arguments = heard(sdks, path, body, headers)
                outcome = said, [json.loads(each) for each in arguments]
            except (openai.APIError, anthropic.APIError) as error:
                outcome = "invalid" if "not fit the schema" in str(error) else str(error)
            found += [] if outcome in found else [outcome]
        return found

    return in_every_way


def test_answers(outcomes):
    assert outcomes(f"Here:\n```json\n{WITH_COMMA}\n```\nEnjoy") == [(GOOD, [])]
    assert outcomes(GOOD[:12], ending="length") == [(GOOD[:12], [])]
    assert outcomes(GOOD[:-1]) == ["invalid"]


def test_calls(outcomes, api):
    assert outcomes(LEAD, [GOOD, GOOD], tool=SCHEMA) == [(LEAD, [json.loads(GOOD)] * 2)]
    assert outcomes("", [GOOD, BAD], tool=SCHEMA) == ["invalid"]
    assert outcomes("", [GOOD]) == ["invalid"]  # no tool was offered
    assert outcomes("", [GOOD[:-1]], tool=LOOSE, paths=[MESSAGES]) == ["invalid"]
    if api != "messages":  # whose whole replies cannot hold a stray comma
        assert outcomes("", [WITH_COMMA], tool=SCHEMA) == [("", [json.loads(GOOD)])]
