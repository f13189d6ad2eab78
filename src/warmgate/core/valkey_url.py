"""Reads the URL of a Valkey or Redis server, of the nodes of a Cluster, or of Sentinels."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from warmgate.core.addresses import Address

_URL = re.compile(
    r"(?:redis|valkey)(?P<tls>s?)(?P<sentinel>\+sentinel)?://"
    r"(?:(?P<login>[^/?#]*)@)?(?P<hosts>[^/?#@]+)(?P<path>/[^?#]*)?(?:\?(?P<query>[^#]*))?",
    re.IGNORECASE,
)
_HOST = re.compile(r"(?:\[(?P<six>[0-9A-Fa-f:.]+)\]|(?P<name>[\w.-]+))(?::(?P<port>[0-9]{1,5}))?", re.ASCII)
_OPTIONS = ("sentinel_username", "sentinel_password", "ssl_certfile", "ssl_keyfile")


class Login(NamedTuple):
    user: str
    password: str


class ValkeyUrl(NamedTuple):
    hosts: tuple[Address, ...]
    is_tls: bool
    login: Login | None
    database: int
    service: str | None  # the primary's name, if the hosts are Sentinels
    sentinel_login: Login | None
    cert_file: str | None
    key_file: str | None


def parse_valkey_url(text: str) -> ValkeyUrl:
    """Raises ValueError, which never quotes the URL, since that may hold a password."""
    if (url := _URL.fullmatch(text)) is None:
        raise ValueError("is not a URL such as redis://127.0.0.1:6379 (percent-encode / ? # in a password)")
    path, service = [unquote(part) for part in (url["path"] or "").split("/") if part], None
    if url["sentinel"]:
        if not path:
            raise ValueError("must name the primary, as in redis+sentinel://a:26379,b:26379/mymaster")
        service = path.pop(0)
    if len(path) > 1 or (path and not re.fullmatch(r"[0-9]{1,4}", path[0])):
        raise ValueError("has a path that is not the number of a database")
    options = dict(parse_qsl(url["query"] or ""))
    if options.keys() - set(_OPTIONS):
        raise ValueError(f"has an unknown option; the known ones are {', '.join(_OPTIONS)}")
    user, has_user, password = (url["login"] or "").partition(":")
    return ValkeyUrl(
        tuple(_address(host, 26379 if service else 6379) for host in url["hosts"].split(",")),
        bool(url["tls"]),
        _login(unquote(user), unquote(password)) if has_user else _login("", unquote(user)),
        int(path[0]) if path else 0,
        service,
        _login(options.get("sentinel_username", ""), options.get("sentinel_password", "")),
        options.get("ssl_certfile"),
        options.get("ssl_keyfile"),
    )


def _login(user: str, password: str) -> Login | None:
    return Login(user or "default", password) if user or password else None


def _address(text: str, default_port: int) -> Address:
    host = _HOST.fullmatch(text)
    if host is None or not 0 < (port := int(host["port"] or default_port)) < 65536:
        raise ValueError("has a host that is not written as name, name:port or [::1]:port")
    name = host["six"] or host["name"]
    try:
        name.encode("idna")  # as connecting would
    except UnicodeError:
        raise ValueError("has a host name with an empty part, or one of over 63 characters") from None
    return Address(name, port)
