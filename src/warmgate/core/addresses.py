"""Hosts and ports."""

import ipaddress
from typing import NamedTuple

DEFAULT_PORT = 4141


class Address(NamedTuple):
    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def reachable(self) -> "Address":
        """Where a client on this machine finds a server that listens here."""
        return self._replace(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host))


def split_authority(text: str) -> tuple[str, str]:
    """The host and the port of `host:port` or `[::1]:port`; the port may be empty."""
    host, colon, port = text.rpartition(":")
    if not colon or text.endswith("]") or (":" in host and not host.endswith("]")):
        host, port = text, ""
    return host.removeprefix("[").removesuffix("]"), port


def parse_port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 5 and int(text) <= 65535):
        raise ValueError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def parse_address(text: str) -> Address:
    if text.isdigit():
        return Address(port=parse_port(text))
    if "/" in text:
        raise ValueError(f"{text!r} is not an address such as 127.0.0.1:{DEFAULT_PORT}")
    host, port = split_authority(text)
    return Address(host or "127.0.0.1", parse_port(port) if port else DEFAULT_PORT)


def is_loopback(host: str) -> bool:
    if host.lower() in ("127.0.0.1", "localhost", "localhost."):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
