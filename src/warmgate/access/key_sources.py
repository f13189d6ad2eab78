"""Where an issuer's keys may come from, and how an issuer says where they are (OpenID Connect Discovery)."""

from typing import Any
from urllib.parse import urlsplit

from warmgate.core.addresses import is_loopback
from warmgate.core.config.values import parse_url


def is_safe_source(url: str) -> bool:
    """Whether nobody on the way could swap what it answers."""
    try:
        return urlsplit(parse_url(url)).scheme == "https" or is_on_this_machine(url)
    except ValueError:
        return False


def is_on_this_machine(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")


def discovery_url(issuer: str) -> str:
    return issuer.removesuffix("/") + "/.well-known/openid-configuration"


def discovered_url(document: Any, issuer: str) -> str:
    """Raises ValueError."""
    if not isinstance(document, dict) or not isinstance(url := document.get("jwks_uri"), str):
        raise ValueError("it has no `jwks_uri`")
    if document.get("issuer") != issuer:
        raise ValueError(f"its `issuer` is {str(document.get('issuer'))[:200]!a}, not {issuer!a}")
    if not is_safe_source(url) or (is_on_this_machine(url) and not is_on_this_machine(issuer)):
        raise ValueError("its `jwks_uri` is not an https:// URL away from this machine")
    return url
