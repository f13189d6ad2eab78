"""What an operator can do with keys, whether through the admin routes or with no gateway running."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from pathlib import Path

from warmgate.access.accounts import Accounts
from warmgate.access.keyring import Keyring
from warmgate.access.meters import Meter
from warmgate.access.tenants import id_of, tenant_of
from warmgate.core.config.access import KeyTerms, Quota
from warmgate.core.config.conversion import BadValueError, Converter
from warmgate.core.config.schema import Config
from warmgate.core.errors import ApiError
from warmgate.core.units import parse_duration
from warmgate.stores.key_store import StoredKey

_MAX_MODELS = 256
_DESCRIBED_AT_ONCE = 100
_DURATION = re.compile(r"[0-9]{1,5} ?[smhd]", re.IGNORECASE)

Description = dict[str, object]


class KeyDesk:
    """`check_terms` raises BadValueError for terms that the configuration cannot honour."""

    def __init__(
        self,
        config: Config,
        keyring: Keyring,
        accounts: Accounts,
        check_terms: Callable[[KeyTerms], Awaitable[None]],
    ) -> None:
        self._config, self._keyring, self._accounts = config, keyring, accounts
        self._check_terms = check_terms
        self._wall = accounts.clock.wall

    async def overview(self) -> Description:
        await self._keyring.refresh()
        await self._accounts.refresh()
        config = self._config
        keys = [self._describe(id_of(key), tenant_of(key), key) for key in config.keys]
        tenants = [
            {"name": name, **_limits(quota, self._accounts.of_tenant(name, quota))}
            for name, quota in config.tenants.items()
        ]
        for at, key in enumerate(list(self._keyring.by_id.values()), 1):
            keys.append(self._describe_stored(key))
            if at % _DESCRIBED_AT_ONCE == 0:
                await asyncio.sleep(0)
        return {"keys": keys, "tenants": tenants}

    async def create(self, fields: object) -> Description:
        try:
            terms = self._read_terms(fields)
            await self._check_terms(terms)
        except BadValueError as error:
            raise ApiError(400, "invalid_key_terms", f"No key was made: {error}.") from None
        key, secret = await self._keyring.create(terms)
        return {"key": secret, **self._describe_stored(key)}

    async def rotate(self, key_id: str) -> Description:
        key, secret = await self._keyring.rotate(self._not_configured(key_id))
        return {"key": secret, **self._describe_stored(key)}

    async def revoke(self, key_id: str) -> Description:
        return self._describe_stored(await self._keyring.revoke(self._not_configured(key_id)))

    def _not_configured(self, key_id: str) -> str:
        if key_id in map(id_of, self._config.keys):
            raise ApiError(
                409, "key_in_configuration", f"The key {key_id} is in the configuration; change it there."
            )
        return key_id

    def _read_terms(self, fields: object) -> KeyTerms:
        if not isinstance(fields, dict):
            raise BadValueError("", "send a JSON object")
        if isinstance(expires := fields.get("expires"), str) and _DURATION.fullmatch(expires):
            fields = fields | {"expires": _moment(self._wall() + parse_duration(expires.lower()))}
        terms: KeyTerms = Converter({}, Path()).convert(fields, KeyTerms)
        if terms.expires is not None and terms.expires <= self._wall():
            raise BadValueError("expires", "is in the past")
        if terms.models is not None and not 0 < len(terms.models) <= _MAX_MODELS:
            raise BadValueError("models", f"takes 1 to {_MAX_MODELS} names; leave it out to allow all")
        return terms

    def _describe_stored(self, key: StoredKey) -> Description:
        own = {"source": "stored", "hint": key.hint, "created": _moment(key.created)}
        revoked = {} if key.revoked is None else {"status": "revoked"}
        return {**self._describe(key.id, key.tenant, key.terms), **own, **revoked}

    def _describe(self, key_id: str, tenant: str, terms: KeyTerms) -> Description:
        ends = (terms.expires, self._config.tenants.get(tenant, Quota()).expires)
        has_expired = any(each is not None and each <= self._wall() for each in ends)
        return {
            "id": key_id,
            "name": terms.name,
            "tenant": tenant,
            "source": "config",
            "status": "expired" if has_expired else "active",
            "hint": None,
            "created": None,
            "priority": terms.priority,
            **_limits(terms, self._accounts.of_key(key_id, terms)),
        }


def _limits(quota: Quota, meter: Meter) -> Description:
    has_budget = quota.budget is not None
    return {
        **{name: getattr(quota, name) for name in Quota.__struct_fields__},
        "expires": None if quota.expires is None else _moment(quota.expires),
        "spent": round(meter.spent, 9) if has_budget else None,
        "resets": _moment(meter.resets()) if has_budget else None,
    }


def _moment(wall: float) -> str:
    return datetime.fromtimestamp(wall, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
