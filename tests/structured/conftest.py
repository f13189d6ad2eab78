import anthropic
import openai
import pytest


@pytest.fixture
def sdks(gateway, cleanup):
    options = {"api_key": "none", "max_retries": 0}
    return (
        cleanup.enter_context(openai.OpenAI(base_url=f"{gateway.url}/v1", **options)),
        cleanup.enter_context(anthropic.Anthropic(base_url=gateway.url, **options)),
    )
