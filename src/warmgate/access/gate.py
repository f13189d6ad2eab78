"""Lets a request in by its key or, when there are no keys, by where it comes from."""

import hashlib
import hmac
from collections.abc import Callable

from warmgate.access.callers import Allowance, Caller
from warmgate.access.meters import Meter, day_of
from warmgate.core.addresses import is_loopback, split_authority
from warmgate.core.clock import Clock
from warmgate.core.config.access import KeyConfig
from warmgate.core.config.conversion import BadValueError
from warmgate.core.config.schema import DEFAULT_TENANT, Config
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Head, Headers

_FORWARDING_HEADERS = frozenset(
    {b"forwarded", b"via", b"x-real-ip", b"x-client-ip", b"true-client-ip", b"cf-connecting-ip"}
    | {
        b"x-forwarded-for",
        b"x-forwarded-host",
        b"x-forwarded-proto",
        b"x-forwarded-port",
        b"x-forwarded-server",
    }
)
_CHALLENGE = b"www-authenticate: Bearer\r\n"


def id_of(key: KeyConfig) -> str:
    return f"key-{hashlib.sha256(key.key.encode()).hexdigest()[:16]}"


def tenant_of(key: KeyConfig) -> str:
    """A key that names no tenant shares nothing with other keys."""
    return key.tenant or id_of(key)


def check_keys(config: Config) -> None:
    seen = {config.admin_key}
    for at, key in enumerate(config.keys):
        if key.key in seen:
            raise BadValueError(f"keys[{at}].key", "is the same as another key or as `admin_key`")
        seen.add(key.key)


def check_exposure(config: Config) -> None:
    if not (config.keys or config.allow_open or is_loopback(config.listen.host)):
        problem = (
            f"refusing to listen on {config.listen} without `keys`, as anyone who reaches it could spend your"
            " money. Add keys, or pass --allow-open (`allow_open: true`) if the network is trusted."
        )
        raise BadValueError("listen", problem)


def tenants_of(config: Config) -> set[str]:
    return set(map(tenant_of, config.keys)) or {DEFAULT_TENANT}


class Gate:
    def __init__(
        self, config: Config, admin_key: str, now: Callable[[], float], earlier: "Gate | None" = None
    ) -> None:
        """Keys that were in the `earlier` gate keep what they have used."""
        known = {} if earlier is None else earlier._callers
        # The lookup compares a randomly seeded hash first, so its timing says nothing about a key.
        self._callers: dict[bytes, Caller] = {
            key.key.encode(): Caller(
                tenant_of(key), _allowance(key, known.get(key.key.encode()), now), key.priority, id_of(key)
            )
            for key in config.keys
        }
        self._by_authorization = {b"Bearer " + key: caller for key, caller in self._callers.items()}
        self._anyone = Caller(DEFAULT_TENANT)
        self._allow_open = config.allow_open
        self._admin_key = admin_key.encode()
        self.tenants = tenants_of(config)

    def identify(self, head: Head) -> Caller:
        if not self._callers:
            self._check_is_local(head)
            return self._anyone
        headers = head.headers
        caller = (
            self._by_authorization.get(headers.get(b"authorization", b""))
            or self._callers.get(headers.get(b"x-api-key", b"").strip())
            or self._callers.get(_bearer(headers))
        )
        if caller is None:
            message = "A valid Warmgate key is needed, in `Authorization: Bearer` or `x-api-key`."
            raise ApiError(401, "invalid_api_key", message, headers=_CHALLENGE)
        return caller

    def require_admin(self, head: Head) -> None:
        if not hmac.compare_digest(_bearer(head.headers), self._admin_key):
            message = "This route needs the admin key in `Authorization: Bearer`."
            raise ApiError(401, "invalid_admin_key", message, headers=_CHALLENGE)

    def _check_is_local(self, head: Head) -> None:
        headers = head.headers
        host = headers.get(b"host", b"localhost").strip().decode("latin-1")
        if not self._allow_open:
            if not head.from_loopback:
                raise _not_local("comes from another machine")
            if "," in host or not is_loopback(split_authority(host)[0]):
                raise _not_local("has a Host header that is not this machine")
            if not _FORWARDING_HEADERS.isdisjoint(headers):
                raise _not_local("has a forwarding header, so it came through a proxy")
        origin = headers.get(b"origin")
        foreign_page = origin is not None and origin.strip().decode("latin-1").partition("://")[2] != host
        if foreign_page or headers.get(b"sec-fetch-site") == b"cross-site":
            raise _not_local("comes from a web page of another Origin")


def _allowance(key: KeyConfig, known: Caller | None, now: Callable[[], float]) -> Allowance | None:
    clock = Clock(now)
    meters = known.allowance._limited if known and known.allowance else ()
    meter = meters[0] if meters else Meter("This key", day_of(clock.wall()))
    meter.limit_to(key, now())
    return Allowance(id_of(key), [meter], 4096, clock)


def _bearer(headers: Headers) -> bytes:
    scheme, _, token = headers.get(b"authorization", b"").strip().partition(b" ")
    return token.strip() if scheme.lower() == b"bearer" else b""


def _not_local(problem: str) -> ApiError:
    message = f"This gateway has no keys and serves local programs only, but the request {problem}."
    return ApiError(403, "not_local", f"{message} Set `keys` in its configuration.")
