"""Lets a request in by its key or token or, when there are no keys, by where it comes from."""

import hmac
import math
from collections.abc import Callable
from weakref import WeakKeyDictionary

from warmgate.access.accounts import Accounts
from warmgate.access.callers import CHALLENGE, Allowance, Caller, invalid_key
from warmgate.access.issuer import Issuer
from warmgate.access.keyring import Keyring
from warmgate.access.tenants import id_of, needs_keys, tenant_of, tenants_of
from warmgate.core.addresses import is_loopback, split_authority
from warmgate.core.config.access import JwtConfig, Quota
from warmgate.core.config.routing import Priority
from warmgate.core.config.schema import DEFAULT_TENANT, Config
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Head, Headers
from warmgate.stores.key_store import StoredKey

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
_MAX_REMEMBERED_TOKENS = 4096
_KEY_NEEDED = "A valid Warmgate key is needed, in `Authorization: Bearer` or `x-api-key`."
_REVOKED = "This key has been revoked."


class Gate:
    """The gate of one configuration. Making it takes over from the one before."""

    def __init__(
        self,
        config: Config,
        admin_key: str,
        keyring: Keyring,
        issuer: Issuer,
        accounts: Accounts,
        on_tenants: Callable[[bool], None],
    ) -> None:
        """`on_tenants` is told whether there may be several, now and whenever that can have changed."""
        self._config, self._admin_key = config, admin_key.encode()
        self._keyring, self._issuer, self._accounts, self._on_tenants = keyring, issuer, accounts, on_tenants
        self._tenant_meters = {
            name: accounts.of_tenant(name, quota) for name, quota in config.tenants.items()
        }
        # The lookup compares a randomly seeded hash first, so its timing says nothing about a key.
        self._configured = {
            key.key.encode(): self._caller(id_of(key), tenant_of(key), key, key.priority)
            for key in config.keys
        }
        self._by_authorization = {b"Bearer " + key: caller for key, caller in self._configured.items()}
        self._stored: dict[str, Caller] = {}
        self._by_token: dict[bytes, Caller] = {}
        self._signers: WeakKeyDictionary[Allowance, str] = WeakKeyDictionary()
        stored = keyring.by_id.values()
        self._anyone = None if needs_keys(config, stored) else self._caller("", DEFAULT_TENANT, Quota())
        self.tenants = tenants_of(config, stored) | (issuer.tenants if config.jwt else set())
        keyring.on_change, issuer.on_keys_removed = self._on_key_changed, self._on_signers_removed
        issuer.configure(config.jwt)
        self._count_tenants()

    def identify(self, head: Head) -> Caller:
        if self._anyone is not None:
            self._check_is_local(head)
        return self.bearer_of(head.headers)

    def bearer_of(self, headers: Headers) -> Caller:
        """For a request whose origin has been checked."""
        caller = (
            self._anyone
            or self._by_authorization.get(headers.get(b"authorization", b""))
            or self._holder_of(headers.get(b"x-api-key", b"").strip(), _bearer(headers))
        )
        if caller.allowance is not None:
            caller.allowance.check_valid()
        return caller

    def require_admin(self, head: Head) -> None:
        if not hmac.compare_digest(_bearer(head.headers), self._admin_key):
            message = "This route needs the admin key in `Authorization: Bearer`."
            raise ApiError(401, "invalid_admin_key", message, headers=CHALLENGE)

    def _check_is_local(self, head: Head) -> None:
        headers = head.headers
        host = headers.get(b"host", b"localhost").strip().decode("latin-1")
        if not self._config.allow_open:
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

    def _holder_of(self, *secrets: bytes) -> Caller:
        """Some clients send both headers, one of them with a placeholder."""
        refusal = _KEY_NEEDED
        for secret in filter(None, secrets):
            if caller := self._configured.get(secret) or self._by_token.get(secret):
                return caller
            if (key := self._keyring.find(secret)) is not None:
                if key.revoked is None:
                    return self._stored.get(key.id) or self._admit_stored(key)
                refusal = _REVOKED
        for secret in secrets:
            if self._config.jwt is not None and secret.count(b".") == 2:
                return self._admit_token(secret, self._config.jwt)
        raise invalid_key(refusal)

    def _admit_stored(self, key: StoredKey) -> Caller:
        caller = self._stored[key.id] = self._caller(key.id, key.tenant, key.terms, key.terms.priority)
        return caller

    def _admit_token(self, token: bytes, jwt: JwtConfig) -> Caller:
        subject = self._issuer.verify(token)
        if len(self._by_token) >= _MAX_REMEMBERED_TOKENS:
            self._by_token.clear()
        caller = self._caller(subject.id, subject.tenant, jwt.per_subject, ends=subject.expires)
        assert caller.allowance is not None
        self._by_token[token], self._signers[caller.allowance] = caller, subject.signer
        self.tenants.add(subject.tenant)
        return caller

    def _caller(
        self, key_id: str, tenant: str, quota: Quota, priority: Priority = "normal", ends: float = math.inf
    ) -> Caller:
        """Even one without limits gets an allowance, by which it can be shut out later."""
        meters = [self._accounts.of_key(key_id, quota)]
        if tenant in self._tenant_meters:
            meters.append(self._tenant_meters[tenant])
        allowance = Allowance(key_id, meters, self._config.budgets.assumed_output, self._accounts.clock, ends)
        return Caller(tenant, allowance, priority, key_id)

    def _on_key_changed(self, key: StoredKey) -> None:
        if self._anyone is not None:
            _shut_out(self._anyone, _KEY_NEEDED)
            self._anyone = None
            self.tenants.clear()
            self.tenants.update(self._config.tenants)
        if (earlier := self._stored.pop(key.id, None)) is not None:
            _shut_out(earlier, _KEY_NEEDED if key.revoked is None else _REVOKED)
        self.tenants.add(key.tenant)
        self._count_tenants()

    def _on_signers_removed(self, signers: set[str]) -> None:
        for allowance, signer in list(self._signers.items()):
            if signer in signers:
                allowance.withdraw("The issuer has withdrawn the key that signed this token.")
        self._by_token.clear()

    def _count_tenants(self) -> None:
        self._on_tenants(len(self.tenants) > 1 or self._config.jwt is not None)


def _shut_out(caller: Caller, refusal: str) -> None:
    if caller.allowance is not None:
        caller.allowance.withdraw(refusal)


def _bearer(headers: Headers) -> bytes:
    scheme, _, token = headers.get(b"authorization", b"").strip().partition(b" ")
    return token.strip() if scheme.lower() == b"bearer" else b""


def _not_local(problem: str) -> ApiError:
    message = f"This gateway has no keys and serves local programs only, but the request {problem}."
    return ApiError(403, "not_local", f"{message} Set `keys` in its configuration.")
