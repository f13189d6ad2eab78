"""The entries of `model_list` that can be served."""

from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from warmgate.cli.from_litellm.source import Part, is_reference
from warmgate.cli.from_litellm.upstreams import NotServedError, provider_and_model, upstream_of
from warmgate.core.config.values import Count, Price

_SERVED_MODES = (None, "chat", "responses", "embedding")
_OTHER_ROUTES = ("dall-e", "gpt-image", "whisper", "tts-")
_COSTS = (
    ("input", "input_cost_per_token"),
    ("output", "output_cost_per_token"),
    ("cached_input", "cache_read_input_token_cost"),
    ("cache_writes", "cache_creation_input_token_cost"),
)


class Deployment(NamedTuple):
    name: str
    upstream: dict[str, Any]
    provider: str
    model: str
    embeds: bool
    concurrency: str | None
    price: dict[str, str]
    params: Part


def deployments_in(root: Part, variables: Part, defaults: Mapping[str, object]) -> list[Deployment]:
    """`defaults` stand in for the `litellm_params` that an `openai/` entry does not give."""
    entries = root.parts("model_list")
    credentials = _credentials(root, entries)
    found = []
    for entry in entries:
        if isinstance(name := entry.peek("model_name"), str):
            entry.place += f"({name[:60]})"
        try:
            found.append(_deployment(entry, credentials, defaults, variables))
        except NotServedError as error:
            entry.leave_out_whole(str(error))
    return found


def _credentials(root: Part, models: Sequence[Part]) -> dict[str, Mapping[str, object]]:
    params = (each.peek("litellm_params") for each in models)
    names = (each.get("litellm_credential_name") for each in params if isinstance(each, Mapping))
    used = {name for name in names if isinstance(name, str)}
    credentials: dict[str, Mapping[str, object]] = {}
    for entry in root.parts("credential_list"):
        name, values = entry.take_known("credential_name"), entry.peek("credential_values")
        if name in used and isinstance(values, Mapping):
            credentials[name] = values
            entry.part("credential_values").forget()  # they are accounted for wherever they are used
        else:
            entry.leave_out_whole("No model uses it.")
    return credentials


def _deployment(
    entry: Part,
    credentials: Mapping[str, Mapping[str, object]],
    defaults: Mapping[str, object],
    variables: Part,
) -> Deployment:
    name = entry.take_known("model_name")
    params, info = entry.part("litellm_params"), entry.part("model_info")
    if name is None:
        raise NotServedError("It has no usable `model_name`.")
    provider, model = provider_and_model(params)
    mode = info.take_known("mode")
    if mode not in _SERVED_MODES or model.startswith(_OTHER_ROUTES):
        raise NotServedError("Only chat, responses, messages and embeddings are served.")
    if "*" in name[:-1] or model.count("*") > name.count("*"):
        raise NotServedError("A `*` may stand only at the end of a model's name.")
    if "mock_response" in params:
        raise NotServedError("It is a mock.")
    if credential := params.take_known("litellm_credential_name"):
        if credential not in credentials:
            raise NotServedError("Its credential is not under `credential_list`.")
        params.fill_in(credentials[credential])
    for key in ("rpm", "tpm"):
        if key not in params and (given := entry.take(key)):  # older files have them beside `litellm_params`
            params.fill_in({key: given})
    params.fill_in(defaults if provider == "openai" else {})
    upstream = upstream_of(provider, params, variables)
    embeds = mode == "embedding" or (mode is None and "embed" in model)
    concurrency = params.take("max_parallel_requests", Count)
    return Deployment(
        name, upstream, provider, model, embeds, concurrency, _price(params, info, embeds), params
    )


def _price(params: Part, info: Part, embeds: bool) -> dict[str, str]:
    price = {"output": "0"} if embeds else {}
    places = []
    for part in (info, params):
        for ours, theirs in _COSTS:
            text = part.take(theirs)
            if text and (amount := part.findings.value(_per_million(text), Price, part.place_of(theirs))):
                price[ours] = amount
                places.append(part.place_of(theirs))
    if {"input", "output"} <= price.keys():
        return {ours: price[ours] for ours, _ in _COSTS if ours in price}
    for place in places:
        params.findings.leave_out(place, "A price needs both an input and an output cost.")
    return {}


def _per_million(text: str) -> str:
    """What is no plain number comes back as text that is no price."""
    try:
        amount = Decimal(text)
    except InvalidOperation:
        return "a variable" if is_reference(text) else text
    return f"{amount.scaleb(6).normalize():f}" if amount.is_finite() and abs(amount.adjusted()) < 30 else text
