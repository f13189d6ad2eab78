"""Finds the providers that the environment holds keys for."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from warmgate.core.addresses import Address, is_loopback, parse_port, split_authority
from warmgate.core.config.conversion import BadValueError
from warmgate.core.config.schema import UpstreamConfig
from warmgate.core.config.values import parse_secret, parse_url
from warmgate.dialects.providers import LOCAL, PROVIDERS, Provider

_OLLAMA_PORT = 11434


def discover(environ: Mapping[str, str], listen: Address) -> dict[str, UpstreamConfig]:
    found = {}
    for name, provider in PROVIDERS.items():
        if (key := key_in(environ, provider)) or (
            name == "ollama" and environ.get("OLLAMA_HOST", "").strip()
        ):
            url = url_in(environ, provider)
            # Pointing the SDKs' variables at the gateway is how it is used, not where it should call.
            url = provider.url if url is None or points_at(url, listen) else url
            found[name] = UpstreamConfig(provider=name, api_key=key, url=url)
    return found or {LOCAL: UpstreamConfig(provider=LOCAL)}


def key_in(environ: Mapping[str, str], provider: Provider) -> str | None:
    for variable in provider.key_variables:
        if value := environ.get(variable, "").strip():
            try:
                return parse_secret(value)
            except ValueError as error:
                raise BadValueError(variable, str(error)) from None
    return None


def url_in(environ: Mapping[str, str], provider: Provider) -> str | None:
    variable = provider.url_variable
    if variable is None or not (value := environ.get(variable, "").strip().strip("\"'")):
        return None
    try:
        return parse_url(_ollama_url(value) if variable == "OLLAMA_HOST" else value)
    except ValueError as error:
        raise BadValueError(variable, str(error)) from None


def points_at(url: str, listen: Address) -> bool:
    parts = urlsplit(url)
    host, own_host = parts.hostname or "", listen.reachable().host
    same_host = host == own_host or (host == "localhost" and is_loopback(own_host))
    return same_host and parts.port == listen.port


def _ollama_url(value: str) -> str:
    """Ollama takes a URL, a host, a host and port, or only `:port`."""
    if "://" not in value:
        host, port = split_authority(value.rstrip("/"))
        address = Address(host or "127.0.0.1", parse_port(port) if port else _OLLAMA_PORT)
        value = f"http://{address.reachable()}"
    return value.rstrip("/").removesuffix("/v1") + "/v1"
