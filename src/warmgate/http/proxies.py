"""Which upstreams the environment's proxy settings apply to."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from warmgate.core.addresses import is_loopback, split_authority
from warmgate.core.errors import SetupError


def proxy_for(scheme: str, host: str, port: int, environ: Mapping[str, str]) -> str | None:
    name = f"{scheme}_proxy"
    proxy = _variable(environ, name)
    # A model server on this machine is never what a general HTTP_PROXY was set for.
    if not proxy or (scheme == "http" and is_loopback(host)):
        return None
    if any(_covers(rule, host, port) for rule in _variable(environ, "no_proxy").replace(",", " ").split()):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not _is_http_url(proxy):
        raise SetupError(f"{name.upper()} must be an http:// or https:// proxy.")
    return proxy


def _is_http_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _variable(environ: Mapping[str, str], name: str) -> str:
    return (environ.get(name) or environ.get(name.upper(), "")).strip()


def _covers(rule: str, host: str, port: int) -> bool:
    if rule == "*":
        return True
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(rule, strict=False)
    except ValueError:
        name, only_port = split_authority(rule.lower())
        name = name.lstrip("*.")
        return only_port in ("", str(port)) and (host == name or host.endswith(f".{name}"))
