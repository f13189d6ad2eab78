"""Reads an issuer's public keys, from the configured place only. This module imports PyJWT."""

import http.client
import json
import time
import urllib.request
from typing import Any
from urllib.parse import urlsplit

import jwt

from warmgate.core.addresses import is_loopback
from warmgate.core.config.access import JwtConfig
from warmgate.core.errors import SetupError
from warmgate.core.text_files import decode_text
from warmgate.core.units import MB

_MAX_BYTES = 1 * MB
_MAX_KEYS = 100
_PATIENCE_SECONDS = 5.0
_LEAST_RSA_BITS = 2048
_PUBLIC_FIELDS = ("kty", "kid", "alg", "crv", "n", "e", "x", "y")
# With a shared secret, whoever can check a token can also make one.
_ALGORITHMS = frozenset(
    {"EdDSA"} | {f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)}
)

SigningKeys = dict[str, jwt.PyJWK]  # by their public fields


def read_signing_keys(config: JwtConfig) -> SigningKeys:
    """Blocks. Raises SetupError."""
    place = config.jwks_file or urlsplit(config.jwks_url or "")._replace(query="").geturl()
    try:
        if config.jwks_file is not None:
            with config.jwks_file.open("rb") as file:
                data = file.read(_MAX_BYTES + 1)
        else:
            data = _fetch(config.jwks_url or "")
        if len(data) > _MAX_BYTES:
            raise ValueError("it is over 1 MB")
        return _usable(json.loads(decode_text(data)))
    except (OSError, ValueError, RecursionError, http.client.HTTPException) as error:
        raise SetupError(f"Cannot read the issuer's keys from {place}: {error}.") from None


def _fetch(url: str) -> bytes:
    opener = urllib.request.OpenerDirector()  # with no handler for redirects
    if not is_loopback(urlsplit(url).hostname or ""):
        opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    request = urllib.request.Request(url, headers={"user-agent": "warmgate", "accept": "application/json"})
    give_up, data = time.monotonic() + _PATIENCE_SECONDS, bytearray()
    with opener.open(request, timeout=_PATIENCE_SECONDS) as reply:
        if reply.status != 200:
            raise ValueError(f"it answered {reply.status}")
        while len(data) <= _MAX_BYTES and (piece := reply.read1(_MAX_BYTES)):
            data += piece
            if time.monotonic() > give_up:
                raise TimeoutError("timed out")
    return bytes(data)


def _usable(document: Any) -> SigningKeys:
    listed = document.get("keys") if isinstance(document, dict) else None
    if not isinstance(listed, list) or len(listed) > _MAX_KEYS:
        raise ValueError(f'it is not {{"keys": [...]}} with up to {_MAX_KEYS} keys')
    keys = {}
    for each in listed:
        if not isinstance(each, dict) or each.get("use", "sig") != "sig" or each.get("kty") == "oct":
            continue
        fields = {name: each[name] for name in _PUBLIC_FIELDS if isinstance(each.get(name), str)}
        if "alg" in fields and fields["alg"] not in _ALGORITHMS:
            continue
        try:
            key = jwt.PyJWK(fields)
        except (jwt.PyJWTError, ValueError):
            continue  # an issuer may list kinds of key that we have no use for
        if key.key_type != "RSA" or key.key.key_size >= _LEAST_RSA_BITS:
            keys[json.dumps(fields)] = key
    if listed and not keys:
        raise ValueError(
            f"it has no public key for signatures: RSA of {_LEAST_RSA_BITS} bits or more, EC or EdDSA"
        )
    return keys
