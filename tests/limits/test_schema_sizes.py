"""Schemas and checked answers, at each limit and one past it."""

import json

import pytest

from tests.limits.edges import KB, served_up_to, taken_up_to
from tests.limits.test_requests import padded
from tests.support.samples import ask, completion
from warmgate.structured.schemas.faults import MisfitError
from warmgate.structured.schemas.schema import compile_schema


@pytest.fixture
def send(start, upstream, tmp_path):
    (tmp_path / "schemas").mkdir()
    gateway = start(structured={"retries": 0, "schemas": str(tmp_path / "schemas")})

    def send(schema, answer="{}", **fields):
        upstream.script = lambda turn: turn.reply(completion(answer))
        wanted = {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}
        return gateway.post(ask(str(len(answer)), response_format=wanted, **fields))

    return send


def test_bytes(send):
    served_up_to(512 * KB, lambda size: send(padded(size, lambda text: {"title": text})), 400, "512 KB")


def test_nesting(send):
    def nested(depth):
        return send(json.loads('{"items":' * (depth - 1) + "{}" + "}" * (depth - 1)))

    served_up_to(100, nested, 400, "100 deep")


def test_names(send, tmp_path):
    for number in range(257):
        (tmp_path / "schemas" / f"s{number}.json").write_text("{}")

    def naming(count):
        return send({"allOf": [{"$ref": f"s{number}"} for number in range(count)]})

    served_up_to(256, naming, 400, "256")


def strict(count, schema):
    functions = ({"name": f"t{number}", "strict": True, "parameters": schema} for number in range(count))
    return [{"type": "function", "function": each} for each in functions]


def test_strict_tools(send):
    served_up_to(512, lambda count: send({}, tools=strict(count, {})), 400, "512 tools")


def test_total(send):
    schema = {"title": "x" * 500 * KB}
    served_up_to(8, lambda count: send({}, tools=strict(count, schema)), 400, "4 MB")


def test_answer_nesting(send):
    served_up_to(127, lambda depth: send({"type": "array"}, "[" * depth + "]" * depth), 422, "127")


def test_mended_answer(send):
    def with_a_comma_too_many(size):
        return send({"type": "array"}, '["' + "x" * (size - 5) + '",]')

    served_up_to(1_000_000, with_a_comma_too_many, 422, "JSON")


def test_streamed_answer():
    def feed(text):
        compile_schema(b'{"type": "array"}').checker().feed(text)

    taken_up_to(1024, lambda count: feed("[" + " " * count + "]"), MisfitError, "1,?024")
    taken_up_to(4000, lambda count: feed("[" + "1" * count + "]"), MisfitError, "4,?000")
