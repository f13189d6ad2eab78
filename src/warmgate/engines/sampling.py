"""A request's sampling settings, in the terms that the engine has."""

import math
import random
from dataclasses import dataclass, replace

from warmgate.engines.chat_request import ChatRequest
from warmgate.engines.fields import unsupported


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_p: float
    logit_bias: dict[int, float]
    top_k: int | None = None
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0


def sampling_for(request: ChatRequest, choice: int, vocabulary_size: int) -> Sampling:
    return replace(
        _unpenalized(request, choice, vocabulary_size),
        presence_penalty=request.presence_penalty,
        frequency_penalty=request.frequency_penalty,
    )


def _unpenalized(request: ChatRequest, choice: int, vocabulary_size: int) -> Sampling:
    if not request.samples:
        # The engine would read a top_p of 0 as no limit.
        return Sampling(0.0, 1.0, request.logit_bias)
    if request.seed is None:
        return Sampling(request.temperature, request.top_p, request.logit_bias, request.top_k)
    if request.top_p < 1:
        raise unsupported("top_p", "`top_p` together with `seed`")
    if request.top_k:
        raise unsupported("top_k", "`top_k` together with `seed`")
    if not vocabulary_size:
        raise unsupported("seed", "a seed, because its config.json has no vocab_size")
    return Sampling(0.0, 1.0, _seeded_bias(request, choice, vocabulary_size))


def _seeded_bias(request: ChatRequest, choice: int, vocabulary_size: int) -> dict[int, float]:
    """Gumbel noise for each token: the engine has no seed per request, so the dice are thrown here.

    The best token under this noise is a sample at the request's temperature. The noise stays the same
    throughout an answer, which makes the answer somewhat more repetitive than true sampling would.
    """
    dice = random.Random(f"{request.seed}/{choice}")
    return {
        token: request.logit_bias.get(token, 0.0) - request.temperature * math.log(dice.expovariate(1))
        for token in range(vocabulary_size)
    }
