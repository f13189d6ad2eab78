"""What a logged request's answer cost, and how much room it takes: as the log says, or else estimated."""

from typing import NamedTuple

from warmgate.core.config.schema import Config, UpstreamConfig
from warmgate.core.envelope import Envelope
from warmgate.core.records import Tokens
from warmgate.core.units import BYTES_PER_TOKEN
from warmgate.dialects.dialect import Dialect
from warmgate.dialects.prices import Price, Prices
from warmgate.dialects.token_counts import estimate_input
from warmgate.routing.models import entry_for
from warmgate.telemetry.replay_log import Logged

# Where a model that the configuration does not price is looked up.
_SELLERS = ("openai", "anthropic", "deepseek", "gemini", "moonshot", "mistral", "xai")
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_WRAPPING_BYTES = 600  # a reply's headers, and the JSON around its text
_USUAL_DIMENSIONS = 1536
_BYTES_PER_DIMENSION = 4


class Worth(NamedTuple):
    tokens: int
    cost: float | None
    size: int  # of the answer, or of each of its vectors
    is_estimated: bool


class Appraiser:
    def __init__(self, config: Config, answer_tokens: int, now: float) -> None:
        self._config, self._answer_tokens = config, answer_tokens
        sellers = {name: UpstreamConfig(provider=name) for name in _SELLERS}
        self._prices = Prices(lambda: now)
        self._prices.configure(Config(upstreams=sellers | config.upstreams, prices=config.prices))

    def appraise(self, logged: Logged, dialect: Dialect, envelope: Envelope, model: str) -> Worth:
        given = estimate_input(logged.body)
        if logged.output_tokens:
            given, written = logged.tokens - logged.output_tokens, logged.output_tokens
        elif not dialect.generates:
            given, written = logged.tokens or given, 0
        elif logged.tokens:  # a hit, of which the log has only the sum
            written = max(logged.tokens - given, 0)
            given = logged.tokens - written
        else:
            limits = (envelope.read(name, int) for name in _OUTPUT_LIMITS if name in envelope.fields)
            written = min([self._answer_tokens, *(each for each in limits if each and each > 0)])
        cost = logged.cost
        if cost is None and (price := self._price_of(model)) is not None:
            cost = price.cost(Tokens(input=given, output=written))
        size = _WRAPPING_BYTES + written * BYTES_PER_TOKEN
        if dialect.api == "embeddings":
            size = max(envelope.read("dimensions", int) or _USUAL_DIMENSIONS, 1) * _BYTES_PER_DIMENSION
        return Worth(given + written, cost, size, not logged.tokens)

    def _price_of(self, model: str) -> Price | None:
        self._prices.load()
        entry = entry_for(model, self._config.models)
        if entry is not None and (targets := self._config.models[entry].targets):
            name, starred = targets[0].upstream, model.removeprefix(entry[:-1])
            provider = self._config.upstreams.get(name, UpstreamConfig()).provider or name
            return self._prices.of(provider, name, (targets[0].model or model).replace("*", starred))
        return next(filter(None, (self._prices.of(seller, seller, model) for seller in _SELLERS)), None)
