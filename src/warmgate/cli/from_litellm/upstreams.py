"""From a deployment's provider, address and key to an upstream."""

from typing import Any
from urllib.parse import urlsplit

from warmgate.cli.from_litellm.services import SERVICES, fireworks_name
from warmgate.cli.from_litellm.source import Part, is_reference
from warmgate.core.config.values import HeaderName, HeaderValue, Seconds, Secret, Url
from warmgate.dialects.providers import GENERIC, PROVIDERS


class NotServedError(Exception):
    """Why a whole deployment is left out."""


_BARE_NAMES = (
    *(
        (pattern.rstrip("*"), name)
        for name in ("openai", "anthropic")
        for pattern in PROVIDERS[name].bare_names
    ),
    ("ft:gpt-", "openai"),
)
_AZURE_IDENTITY = ("tenant_id", "client_id", "azure_ad_token_provider", "azure_username")
_OURS_TO_SET = ("host", "content-type", "content-length", "content-encoding", "accept-encoding", "connection")


def provider_and_model(params: Part) -> tuple[str, str]:
    """Raises NotServedError."""
    if (model := params.take("model")) is None:
        raise NotServedError("It has no `litellm_params.model`.")
    prefix, slash, rest = model.partition("/")
    if provider := params.take_known("custom_llm_provider"):
        model = rest if slash and prefix == provider else model
    elif is_reference(prefix) or prefix == "*":
        raise NotServedError("Its provider cannot be told from the file; write it as in `openai/NAME`.")
    elif slash:
        provider, model = prefix, rest
    elif (provider := next((name for start, name in _BARE_NAMES if model.startswith(start)), None)) is None:
        raise NotServedError("Its provider cannot be told from the file; write it as in `openai/NAME`.")
    if provider not in SERVICES:
        raise NotServedError(
            f"`{provider}` is not converted. If it has an OpenAI-compatible URL, add that as an upstream."
        )
    if provider in ("openai", "azure"):
        # These choose among LiteLLM's own adapters.
        for adapter in ("responses/", "o_series/", "gpt5_series/"):
            model = model.removeprefix(adapter)
    if provider == "fireworks_ai" and model:
        model = fireworks_name(model)
    if not model:
        raise NotServedError("It names no model.")
    return provider, model


def upstream_of(provider: str, params: Part, variables: Part) -> dict[str, Any]:
    """`variables` are those that LiteLLM's file sets. Raises NotServedError."""
    service = SERVICES[provider]
    preset = PROVIDERS.get(service.preset or "", GENERIC)
    url = _url(provider, params, variables)
    if url is None and preset.url is None:
        raise NotServedError("It has no `api_base`.")
    homes = {_host(each) for each in (preset.url, service.url) if each} - {None}
    is_home = url is None or provider in ("azure", "litellm_proxy") or _host(url) in homes
    if provider == "gemini" and url is not None:
        if not is_home:
            raise NotServedError("Its `api_base` speaks Gemini's own API, and not OpenAI's.")
        url = None
    upstream: dict[str, Any] = {
        # Any server may stand behind `openai/`, and few have all that the preset would ask of it.
        "provider": None if provider == "openai" and not is_home else service.preset,
        "url": _azure_url(url, params) if provider == "azure" and url else url,
    }
    headers = _headers(params)
    if provider == "azure" and "api_key" not in params and "azure_ad_token" in params:
        upstream["api_key"] = _secret(params, "azure_ad_token")
    else:
        if provider == "azure" and "api_key" not in params and any(k in params for k in _AZURE_IDENTITY):
            raise NotServedError("Signing in through Entra ID is not supported; give it an `api_key`.")
        usual = service.key_variable or next(iter(preset.key_variables), None)
        in_file = _first_set(variables, *service.key_variables, f"{provider.upper()}_API_KEY")
        # A server of one's own has no usual key, so one that the file sets can be meant for nothing else.
        is_home = is_home or usual is None
        usual = in_file or usual
        if "api_key" not in params and usual and is_home:
            params.fill_in({"api_key": f"os.environ/{usual}"})
        elif "api_key" not in params and usual:
            note = f"LiteLLM would send {usual} to this `api_base`. If it should get a key, add `api_key`."
            params.findings.note(params.place, note)
        key = _secret(params, "api_key")
        if key is None and upstream["url"] is None and preset.key_variables:
            raise NotServedError("It has no usable `api_key`.")
        if provider == "azure" and key:
            headers["api-key"] = key
        else:
            upstream["api_key"] = key
    upstream |= {"headers": headers, "timeouts": _timeouts(params)}
    return {name: value for name, value in upstream.items() if value}


def _host(url: str) -> str | None:
    return None if is_reference(url) else urlsplit(url).hostname


def _first_set(variables: Part, *names: str) -> str | None:
    return next((name for name in names if name in variables), None)


def _url(provider: str, params: Part, variables: Part) -> str | None:
    service = SERVICES[provider]
    key = "base_url" if "base_url" in params and "api_base" not in params else "api_base"
    moved = _first_set(variables, *service.url_variables, f"{provider.upper()}_API_BASE")
    params.fill_in({key: f"os.environ/{moved}" if moved else service.url})
    if key not in params:
        return None
    if (url := params.take(key, Url)) is None:
        # Going on without it would send the prompts to the provider's public service.
        raise NotServedError("Its `api_base` cannot be used.")
    url = url.rstrip("/").removesuffix("/chat/completions").removesuffix("/messages")
    if provider == "mistral" and url.endswith("}"):
        params.findings.note(params.place_of(key), "The variable must end in /v1, which LiteLLM would add.")
    elif provider == "mistral":
        return url.removesuffix("/v1") + "/v1"
    return url.removesuffix("/api/chat") if service.preset == "ollama" else url


def _azure_url(url: str, params: Part) -> str:
    if url.endswith("}"):
        note = "The variable must be like https://NAME.openai.azure.com, with no last slash."
        params.findings.note(params.place_of("api_base"), note)
    scheme, _, rest = url.partition("?")[0].rpartition("://")
    resource = f"{rest}/".partition("/openai/")[0].rstrip("/")
    return f"{scheme}://{resource}/openai/v1" if scheme else f"{resource}/openai/v1"


def _secret(params: Part, key: str) -> str | None:
    secret = params.take(key, Secret)
    if secret is not None and not is_reference(secret):
        params.findings.note(
            params.place_of(key), 'A key is copied as it stood; "${NAME}" keeps it out of the file.'
        )
    return secret


def _headers(params: Part) -> dict[str, str]:
    headers = {}
    for part in (params.part("headers"), params.part("extra_headers")):
        for name in part:
            if name.lower() in _OURS_TO_SET:
                part.leave_out(name, "The gateway sets this header itself.")
            elif part.findings.value(name, HeaderName, part.place_of(name)) is None:
                part.take(name, HeaderValue)
            elif (value := part.take(name, HeaderValue)) is not None:
                headers[name.lower()] = value
    if organization := params.take("organization", HeaderValue):
        headers["openai-organization"] = organization
    return headers


def _timeouts(params: Part) -> dict[str, str]:
    timeouts = {
        "first_byte": params.take("timeout", Seconds) or params.take("request_timeout", Seconds),
        "idle": params.take("stream_timeout", Seconds),
    }
    if timeouts["idle"]:
        note = (
            "It became `timeouts.idle`, between a stream's chunks. The first waits for `timeouts.first_byte`."
        )
        params.findings.note(params.place_of("stream_timeout"), note)
    return {name: value for name, value in timeouts.items() if value}
