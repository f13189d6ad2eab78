import pytest

from tests.support import samples


@pytest.fixture
def priced(settings, upstream):
    """Two tenants, and a model whose plain chat answers take 100 + 50 tokens, or $0.002."""

    def script(turn):
        if turn.target == samples.CHAT and not turn.json.get("stream"):
            turn.reply(samples.completion() | {"usage": {"prompt_tokens": 100, "completion_tokens": 50}})
        else:
            samples.answer(turn)

    upstream.script = script
    settings["prices"] = {"m": {"input": 10, "output": 20}}
    settings["keys"] = [{"key": "secret-of-a", "tenant": "a"}, {"key": "secret-of-b", "tenant": "团队"}]
