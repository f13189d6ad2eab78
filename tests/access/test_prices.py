import subprocess
import sys
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from warmgate.app.settings import settle
from warmgate.core.config.loading import load_config
from warmgate.core.records import Tokens
from warmgate.dialects.prices import Prices

NOW = 1_800_000_000
MILLION_IN = Tokens(input=1_000_000)


def prices_for(upstream, tmp_path, overrides=None):
    given = {"upstreams": {"u": upstream}, "prices": overrides or {}, "data_dir": tmp_path}
    prices = Prices(lambda: NOW)
    prices.configure(settle(load_config(given, {}), None, {}))
    prices.load()
    return prices


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(name, name) for name in ("openai", "anthropic", "deepseek", "perplexity", "groq", "mistral")]
    + [("gemini", "google"), ("xai", "x-ai"), ("moonshot", "moonshotai"), ("openrouter", "openrouter")],
)
def test_costs_agree_with_the_table(ours, theirs, tmp_path):
    prices, compared = prices_for({"provider": ours, "api_key": "k"}, tmp_path), 0
    (seller,) = (each for each in providers if each.id == theirs)
    for model in seller.models[:150]:
        if (price := prices.of(ours, "u", model.id)) is None:
            continue
        for read in (1000, 300_000):
            usage = Usage(input_tokens=read, cache_read_tokens=300, cache_write_tokens=200, output_tokens=50)
            when = datetime.fromtimestamp(NOW, UTC)
            expected = calc_price(usage, model.id, provider_id=theirs, genai_request_timestamp=when)
            cost = price.cost(Tokens(read, 300, 200, 50))
            assert cost == pytest.approx(float(expected.total_price)), model.id
            assert price.most(read, 50) >= cost * (1 - 1e-9), model.id
            compared += 1
    assert compared >= 6


def test_the_closest_override_wins(tmp_path):
    rates = {"*": 1, "u/*": 2, "gpt-*": 3, "u/gpt-4*": 4, "gpt-4o": 5, "u/gpt-4o-mini": 6, "other/*": 7}
    overrides = {name: {"input": rate, "output": 0} for name, rate in rates.items()}
    prices = prices_for({"provider": "openai", "api_key": "k"}, tmp_path, overrides)
    names = ("o3", "gpt-5", "gpt-4.1", "gpt-4o", "gpt-4o-mini")
    assert [round(prices.of("openai", "u", name).cost(MILLION_IN)) for name in names] == [2, 3, 4, 5, 6]


def test_own_servers_are_free_and_unknown_models_have_no_price(tmp_path):
    assert prices_for({"provider": "ollama"}, tmp_path).of("ollama", "u", "gpt-4o").cost(MILLION_IN) == 0
    assert prices_for({"url": "http://127.0.0.1:1/v1"}, tmp_path).of(None, "u", "gpt-4o") is None
    assert prices_for({"provider": "openai", "api_key": "k"}, tmp_path).of("openai", "u", "nonesuch") is None


def test_a_provider_is_known_by_its_url(tmp_path):
    assert prices_for({"url": "https://api.openai.com/v1"}, tmp_path).of(None, "u", "gpt-4o").input > 0


@pytest.mark.parametrize(("provider", "is_listed"), [("vllm", False), ("openai", True)])
def test_the_table_is_imported_after_the_start_and_only_if_it_is_of_use(
    provider, is_listed, dead_url, tmp_path
):
    code = """
import asyncio, sys
from warmgate.app.gateway import open_gateway
from warmgate.app.settings import Origin
from warmgate.core.clock import Clock
async def main(provider, url, folder):
    origin = Origin({"data_dir": folder, "upstreams": {"u": {"provider": provider, "url": url}}}, {})
    async with open_gateway(origin.read(), origin, Clock()) as gateway:
        print("genai_prices" in sys.modules, "jwt" in sys.modules)
        gateway.sweeper.sweep()
    import threading
    [each.join() for each in threading.enumerate() if each.name == "warmgate-prices"]
    print("genai_prices" in sys.modules)
asyncio.run(main(*sys.argv[1:]))
"""
    command = [sys.executable, "-c", code, provider, dead_url, tmp_path]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["False", "False", str(is_listed)]
