"""The keys that make several processes one gateway."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from warmgate.core.config.section import Section
from warmgate.core.config.values import Location, Seconds
from warmgate.core.units import parse_duration
from warmgate.core.valkey_url import parse_valkey_url

_CLUSTER_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


def _valkey_url(text: str) -> str:
    parse_valkey_url(text)
    return text


def _postgres_url(text: str) -> str:
    try:
        scheme = urlsplit(text).scheme
    except ValueError:  # its complaint quotes the password
        raise ValueError("is not a valid URL; percent-encode its password") from None
    if scheme not in ("postgresql", "postgres"):
        raise ValueError("is not a URL such as postgresql://user:password@127.0.0.1:5432/database")
    return text


def _cluster_name(text: str) -> str:
    if not _CLUSTER_NAME.fullmatch(text) or text.startswith("pg_"):
        raise ValueError("is up to 40 small letters, digits and underscores, starting with a letter")
    return text


def _staleness(text: str) -> float:
    if (seconds := parse_duration(text)) < 2:
        raise ValueError("must be at least 2s")
    return seconds


class ClusterConfig(Section, frozen=True, kw_only=True):
    valkey: Annotated[str, _valkey_url]
    postgres: Annotated[str, _postgres_url] | None = None
    name: Annotated[str, _cluster_name] = "warmgate"  # the prefix of Valkey's keys, and PostgreSQL's schema
    ca_file: Location | None = None
    deadline: Seconds = 0.25
    max_staleness: Annotated[float, _staleness] = 30.0
    limits_when_cut_off: Literal["share", "refuse"] = "share"
