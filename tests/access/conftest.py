import pytest

from tests.support.calling import ADMIN
from tests.support.samples import completion

USAGE = {"prompt_tokens": 10, "completion_tokens": 100, "total_tokens": 110}


@pytest.fixture
def answer():
    """A reply of 110 tokens."""
    return completion() | {"usage": USAGE}


@pytest.fixture
def priced(settings, upstream, answer):
    """Each call to `m` costs ten cents, and `free` nothing."""
    upstream.script = lambda turn: turn.reply(answer)
    settings["models"] |= {"free": {"targets": [{"upstream": "main"}]}}
    settings["prices"] = {"m": {"input": 0, "output": 1000}, "free": {"input": 0, "output": 0}}


@pytest.fixture
def create():
    def create_key(gateway, **terms):
        reply = gateway.post(terms, "/admin/keys", ADMIN)
        assert reply.status == 200, reply.body
        return reply.json

    return create_key
