"""What tokens cost: as the configuration says, or else as the table that comes with genai-prices does."""

import asyncio
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime
from types import MappingProxyType
from typing import TYPE_CHECKING

from msgspec import Struct

from warmgate.core.config.access import PriceConfig
from warmgate.core.config.schema import Config
from warmgate.core.records import Tokens
from warmgate.dialects.providers import LOCAL

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice, Provider

_MILLION = 1_000_000
_MAX_REMEMBERED = 4096
_REMEMBERED_SECONDS = 60.0  # some prices go by the time of day
_SELF_HOSTED = frozenset({LOCAL, "ollama", "vllm", "sglang", "llama.cpp"})
_LISTED_AS = MappingProxyType(
    {"moonshot": "moonshotai", "gemini": "google", "xai": "x-ai", "perplexity-agent": "perplexity"}
    | {
        name: name
        for name in (
            "openai",
            "anthropic",
            "deepseek",
            "perplexity",
            "groq",
            "mistral",
            "openrouter",
            "azure",
        )
    }
)


class Price(Struct, frozen=True):
    """US dollars for one token."""

    input: float = 0.0
    output: float = 0.0
    cached_input: float = 0.0
    cache_writes: float = 0.0
    per_request: float = 0.0
    # Longest first: a prompt of more than so many tokens makes the whole call dearer.
    tiers: tuple[tuple[int, "Price"], ...] = ()

    def cost(self, tokens: Tokens) -> float:
        price = self._tier(tokens.input) if self.tiers else self
        fresh = tokens.input - tokens.cached_input - tokens.cache_writes
        return (
            (fresh * price.input if fresh > 0 else 0.0)
            + tokens.cached_input * price.cached_input
            + tokens.cache_writes * price.cache_writes
            + tokens.output * price.output
            + price.per_request
        )

    def most(self, input_tokens: int, output_tokens: int) -> float:
        """The cost if all of the input is charged at its highest rate."""
        price = self._tier(input_tokens) if self.tiers else self
        rate = price.cache_writes if price.cache_writes > price.input else price.input
        return input_tokens * rate + output_tokens * price.output + price.per_request

    def _tier(self, input_tokens: int) -> "Price":
        return next((price for start, price in self.tiers if input_tokens > start), self)


FREE = Price()


class Prices:
    """The table takes a third of a second to import, so a thread does that once the gateway is serving."""

    def __init__(self, wall: Callable[[], float]) -> None:
        self._wall = wall
        self._overrides: Mapping[str, PriceConfig] = {}
        self._urls: dict[str, str] = {}  # of upstreams that name no provider, and may yet be listed
        self._wants_table = False
        self._table: Sequence[Provider] = ()
        self._loading: Future[Sequence[Provider]] | None = None
        self._known: dict[tuple[str, str], Price | None] = {}
        self._forget_at = 0.0
        self.on_change: tuple[Callable[[], None], ...] = ()  # for those who remember its answers

    def configure(self, config: Config) -> None:
        self._overrides = config.prices
        self._urls = {
            name: each.url
            for name, each in config.upstreams.items()
            if each.provider is None and each.url and each.url.startswith("https://")
        }
        self._wants_table = any(
            (each.provider in _LISTED_AS or name in self._urls)
            and not {"*", f"{name}/*"} & set(config.prices)
            for name, each in config.upstreams.items()
        )
        self._forget()

    def of(self, provider: str | None, upstream_name: str, model: str) -> Price | None:
        """Holds until `on_change`: a listed model has no price before the table is in, and prices change."""
        try:
            return self._known[upstream_name, model]
        except KeyError:
            if len(self._known) >= _MAX_REMEMBERED:
                self._known.clear()
            price = self._known[upstream_name, model] = self._look_up(provider, upstream_name, model)
            return price

    def load(self) -> None:
        """Blocks until the table is in, if it is of any use."""
        if self._wants_table and not self._table:
            self._adopt(_import_table())

    async def wait_until_loaded(self) -> None:
        if self._wants_table and not self._table:
            self._adopt(await asyncio.to_thread(_import_table))

    def check_deadlines(self, now: float) -> None:
        if now >= self._forget_at:
            self._forget_at = now + _REMEMBERED_SECONDS
            self._forget()
        if self._wants_table and not self._table:
            if self._loading is None:
                loading = self._loading = Future()
                threading.Thread(
                    target=lambda: loading.set_result(_import_table()), name="warmgate-prices"
                ).start()
            elif self._loading.done():
                self._adopt(self._loading.result())

    def _adopt(self, table: "Sequence[Provider]") -> None:
        self._table = table
        self._forget()

    def _forget(self) -> None:
        self._known.clear()
        for tell in self.on_change:
            tell()

    def _look_up(self, provider: str | None, upstream_name: str, model: str) -> Price | None:
        for name in (f"{upstream_name}/{model}", model):
            if (override := self._overrides.get(name)) is not None:
                return _configured(override)
        # A pattern's reach is measured on the model's name, and an upstream's own pattern wins a tie.
        fitting = [
            (len(pattern) - len(prefix), len(prefix), pattern)
            for pattern in self._overrides
            for prefix in (f"{upstream_name}/", "")
            if pattern.endswith("*")
            and pattern.startswith(prefix)
            and (prefix + model).startswith(pattern[:-1])
        ]
        if fitting:
            return _configured(self._overrides[max(fitting)[2]])
        if provider in _SELF_HOSTED:
            return FREE
        listed_as, url = _LISTED_AS.get(provider or ""), self._urls.get(upstream_name)
        for seller in self._table:
            if seller.id == listed_as or (url and re.match(seller.api_pattern, url)):
                found = seller.find_model(model, all_providers=list(self._table))
                if found is None or not found.prices:
                    return None
                return _listed(found.get_prices(datetime.fromtimestamp(self._wall(), UTC)))
        return None


def _import_table() -> "Sequence[Provider]":
    from genai_prices.data import providers  # as installed; nothing here updates it

    return providers


def _configured(given: PriceConfig) -> Price:
    cached_input = given.input if given.cached_input is None else given.cached_input
    cache_writes = given.input if given.cache_writes is None else given.cache_writes
    return Price(
        given.input / _MILLION, given.output / _MILLION, cached_input / _MILLION, cache_writes / _MILLION
    )


def _listed(listed: "ModelPrice") -> Price | None:
    rates = {name: rate for name, rate in vars(listed).items() if rate is not None}
    if rates and not {"input_mtok", "output_mtok", "requests_kcount"} & set(rates):
        return None  # it is sold by the image or by the second

    def rate_of(name: str, prompt: int, otherwise: float = 0.0) -> float:
        if (rate := rates.get(name)) is None:
            return otherwise
        reached = [tier.price for tier in getattr(rate, "tiers", ()) if prompt > tier.start]
        return float(reached[-1] if reached else getattr(rate, "base", rate)) / _MILLION

    def price_of(prompt: int, tiers: tuple[tuple[int, Price], ...] = ()) -> Price:
        fresh = rate_of("input_mtok", prompt)
        return Price(
            fresh,
            rate_of("output_mtok", prompt),
            rate_of("cache_read_mtok", prompt, fresh),
            rate_of("cache_write_mtok", prompt, fresh),
            rate_of("requests_kcount", prompt) * 1000,
            tiers,
        )

    starts = {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}
    return price_of(0, tuple((start, price_of(start + 1)) for start in sorted(starts, reverse=True)))
