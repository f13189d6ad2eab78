"""Reads an issuer's public keys, from the configured or discovered place only. This module imports PyJWT."""

import http.client
import json
import time
import urllib.request
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import jwt

from warmgate.access.key_sources import discovered_url, discovery_url, is_on_this_machine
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

_RSA_ALGORITHMS = tuple(sorted(name for name in _ALGORITHMS if name.startswith(("RS", "PS"))))


class SigningKey(NamedTuple):
    id: str | None
    public: Any
    algorithms: tuple[str, ...]


SigningKeys = dict[str, SigningKey]  # by their public fields


def read_signing_keys(config: JwtConfig) -> SigningKeys:
    """Blocks. Raises SetupError."""
    url = config.jwks_url or discovery_url(config.issuer)
    try:
        if config.jwks_file is not None:
            with config.jwks_file.open("rb") as file:
                return _usable(_parsed(file.read(_MAX_BYTES + 1)))
        if config.jwks_url is None:
            url = discovered_url(_parsed(_fetch(url)), config.issuer)
        return _usable(_parsed(_fetch(url)))
    except (OSError, ValueError, RecursionError, http.client.HTTPException) as error:
        place = config.jwks_file or urlsplit(url)._replace(query="").geturl()
        raise SetupError(f"Cannot read the issuer's keys from {place}: {error}.") from None


def _parsed(data: bytes) -> Any:
    if len(data) > _MAX_BYTES:
        raise ValueError("it is over 1 MB")
    return json.loads(decode_text(data))


def _fetch(url: str) -> bytes:
    opener = urllib.request.OpenerDirector()  # with no handler for redirects
    if not is_on_this_machine(url):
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
            # `alg` is optional, and an RSA key without it may sign in any of RSA's ways.
            is_open = key.key_type == "RSA" and "alg" not in fields
            algorithms = _RSA_ALGORITHMS if is_open else (key.algorithm_name,)
            keys[json.dumps(fields)] = SigningKey(key.key_id, key.key, algorithms)
    if listed and not keys:
        raise ValueError(
            f"it has no public key for signatures: RSA of {_LEAST_RSA_BITS} bits or more, EC or EdDSA"
        )
    return keys
