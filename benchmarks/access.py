"""The CPU that quotas take for one call, and what loading the prices does to the event loop.

python -m benchmarks.access
"""

import asyncio
import tempfile
import time
import timeit
from pathlib import Path

from warmgate.access.accounts import Accounts
from warmgate.access.callers import Allowance
from warmgate.core.clock import Clock
from warmgate.core.config.access import Quota
from warmgate.core.config.schema import Config, UpstreamConfig
from warmgate.core.exchange import Exchange, Head
from warmgate.core.records import Tokens
from warmgate.dialects.prices import Price, Prices
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.spending import SpendingLedger

_EVERYTHING = Quota(models=("m",), expires=4e9, rpm=10**9, tpm=10**13, concurrency=1000, budget=1e9)
_CALLS = 20_000


def _print_costs(label: str, allowance: Allowance) -> None:
    exchange = Exchange(Head(b"POST", b"/", {}, True), b"")
    prices, tokens = [Price(1e-6, 1e-5)], Tokens(input=200, output=100)
    names = {"allowance": allowance, "exchange": exchange, "prices": prices, "tokens": tokens}
    steps = {
        "each request": "allowance.take(exchange); exchange.on_done and exchange.on_done()",
        "a miss adds": "allowance.reserve(prices, 200, 100, 1).settle(tokens, prices[0].cost(tokens))",
    }
    for name, code in steps.items():
        if allowance.is_metered or name == "each request":
            seconds = min(timeit.repeat(code, timer=time.process_time, number=_CALLS, globals=names))
            print(f"{label:24}{name:14}{seconds / _CALLS * 1e6:5.2f} µs")


async def _print_loading() -> None:
    prices, longest, began = Prices(time.time), 0.0, time.perf_counter()
    prices.configure(Config(upstreams={"u": UpstreamConfig(provider="openai")}))
    while prices.of("openai", "u", "gpt-4o") is None:
        before = time.perf_counter()
        prices.check_deadlines(before)
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - before)
    seconds = time.perf_counter() - began
    print(f"The prices load in {seconds:.2f} s; the loop's longest wait is {longest * 1e3:.0f} ms.")


def main() -> None:
    clock = Clock()
    with tempfile.TemporaryDirectory() as folder:
        accounts = Accounts(SpendingLedger(DataFolder(Path(folder))), clock)
    key, tenant = accounts.of_key("key", _EVERYTHING), accounts.of_tenant("tenant", _EVERYTHING)
    for label, meters in (
        ("no limits", [accounts.of_key("plain", Quota())]),
        ("every limit on a key", [key]),
        ("and on its tenant", [key, tenant]),
    ):
        _print_costs(label, Allowance("key", meters, 4096, clock))
    asyncio.run(_print_loading())


if __name__ == "__main__":
    main()
