"""Checks JSON Web Tokens against the configured issuer's keys, and keeps those keys fresh."""

import asyncio
import hashlib
import logging
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from warmgate.access.callers import invalid_key
from warmgate.core.clock import Clock
from warmgate.core.config.access import JwtConfig
from warmgate.core.config.values import MAX_NAME
from warmgate.core.errors import ApiError, SetupError
from warmgate.core.tasks import Tasks

if TYPE_CHECKING:
    from warmgate.access.signing_keys import SigningKeys

logger = logging.getLogger("warmgate")

MAX_SUBJECTS = 100_000
_MAX_TOKEN_BYTES = 16_384
_RETRY_SECONDS = 10.0  # so tokens that name unknown keys cannot make us flood the issuer
_CLOCK_SKEW_SECONDS = 60.0
_PRIVATE_TENANT = re.compile(r"(key|jwt)-[0-9a-f]{16,32}")


class Subject(NamedTuple):
    id: str
    tenant: str
    expires: float
    signer: str


class Issuer:
    def __init__(self, tasks: Tasks, clock: Clock) -> None:
        self.on_keys_removed: Callable[[set[str]], None] = lambda signers: None
        self.tenants: set[str] = set()  # of the tokens seen so far
        self._subjects: set[str] = set()
        self._tasks, self._clock = tasks, clock
        self._config: JwtConfig | None = None
        self._keys: SigningKeys | None = None
        self._reading: asyncio.Task[None] | None = None
        self._last_read = self._next_read = 0.0
        self._is_failing = False

    def configure(self, config: JwtConfig | None) -> None:
        earlier, self._config = self._config, config
        if _source(config) != _source(earlier):
            self._keys = self._reading = None
        if self._keys is None or (config is not None and config.jwks_file is not None):
            self._next_read = self._clock.monotonic()
            self.check_deadlines(self._next_read)

    async def wait_for_keys(self) -> None:
        if self._reading is not None:
            await self._reading

    def check_deadlines(self, now: float) -> None:
        if (
            self._config is not None
            and now >= self._next_read
            and (not self._reading or self._reading.done())
        ):
            self._last_read, self._next_read = now, now + self._config.refresh
            self._reading = self._tasks.spawn(self._read(self._config))

    def verify(self, token: bytes) -> Subject:
        if (config := self._config) is None or self._keys is None:
            message = "The gateway has not been able to read the issuer's keys yet; its log says why."
            raise ApiError(
                503, "issuer_unavailable", message, headers=b"retry-after: %d\r\n" % _RETRY_SECONDS
            )
        if len(token) > _MAX_TOKEN_BYTES:
            raise _refused(f"it is over {_MAX_TOKEN_BYTES} bytes")
        signer, claims = self._decode(token, config, self._keys)
        expires, begins, wall = claims["exp"], claims.get("nbf", 0), self._clock.wall()
        if not all(
            type(each) in (int, float) and abs(each) <= sys.float_info.max for each in (expires, begins)
        ):
            raise _refused("its `exp` or `nbf` is not a number")
        if wall >= expires:
            raise _refused("it has expired")
        if begins > wall + _CLOCK_SKEW_SECONDS:
            raise _refused("it is not valid yet")
        if not claims["sub"]:
            raise _refused("its `sub` is empty")
        who = f"{config.issuer}\n{claims['sub']}".encode(errors="surrogatepass")
        subject_id = f"jwt-{hashlib.sha256(who).hexdigest()[:32]}"
        tenant = subject_id if config.tenant_claim is None else _tenant_in(claims, config.tenant_claim)
        self._count(subject_id, tenant)
        return Subject(subject_id, tenant, expires, signer)

    def _decode(self, token: bytes, config: JwtConfig, keys: "SigningKeys") -> tuple[str, dict[str, Any]]:
        import jwt  # reading the keys has loaded it

        try:
            header = jwt.get_unverified_header(token)
            named = header.get("kid")
            signers = [signer for signer, key in keys.items() if key.id == named]
            if not signers and named is None and len(keys) == 1:
                signers = list(keys)
            if not signers:
                raise self._unknown_signer()
            # Keys of different kinds may share an id.
            signer = next(
                (each for each in signers if header.get("alg") in keys[each].algorithms), signers[0]
            )
            return signer, jwt.decode(
                token,
                keys[signer].public,
                algorithms=keys[signer].algorithms,
                issuer=[config.issuer],
                audience=config.audience,
                # Times are checked on the gateway's clock.
                options={
                    "require": ["exp", "sub"],
                    "verify_exp": False,
                    "verify_nbf": False,
                    "verify_iat": False,
                },
            )
        except (jwt.PyJWTError, RecursionError) as error:
            raise _refused(ascii(str(error)[:100])[1:-1]) from None

    def _unknown_signer(self) -> ApiError:
        """The issuer may just have changed its keys, and the SDKs do not repeat a 401 unless told to."""
        self._next_read = min(self._next_read, self._last_read + _RETRY_SECONDS)
        self.check_deadlines(self._clock.monotonic())
        refusal = _refused("its `kid` names none of the issuer's keys")
        if self._reading is not None and not self._reading.done():
            refusal.headers += b"x-should-retry: true\r\nretry-after: 1\r\n"
        return refusal

    def _count(self, subject_id: str, tenant: str) -> None:
        for seen, name in ((self._subjects, subject_id), (self.tenants, tenant)):
            if name not in seen and len(seen) >= MAX_SUBJECTS:
                message = (
                    f"The gateway serves {MAX_SUBJECTS:,} subjects between restarts, and has seen as many."
                )
                raise ApiError(503, "too_many_subjects", message)
        self._subjects.add(subject_id)
        self.tenants.add(tenant)

    async def _read(self, config: JwtConfig) -> None:
        try:
            keys = await asyncio.to_thread(read_issuer_keys, config)
        except SetupError as error:
            if not self._is_failing:
                logger.error("%s Any that were read before stay in use.", error)
            self._is_failing = True
            self._next_read = min(self._next_read, self._last_read + _RETRY_SECONDS)
            return
        if _source(config) == _source(self._config):
            removed = set(self._keys or ()) - set(keys)
            self._keys, self._is_failing = keys, False
            if removed:
                self.on_keys_removed(removed)


def read_issuer_keys(config: JwtConfig) -> "SigningKeys":
    """Blocks. Raises SetupError."""
    from warmgate.access.signing_keys import read_signing_keys

    return read_signing_keys(config)


def _source(config: JwtConfig | None) -> object:
    return None if config is None else config.jwks_url or config.jwks_file or config.issuer


def _tenant_in(claims: dict[str, Any], claim: str) -> str:
    tenant = claims.get(claim)
    if not (isinstance(tenant, str) and 0 < len(tenant) <= MAX_NAME and tenant.isprintable()):
        raise _refused(f"its `{claim}` is not the name of a tenant")
    if _PRIVATE_TENANT.fullmatch(tenant):
        raise _refused(f"its `{claim}` names a tenant that belongs to a single key")
    return tenant


def _refused(reason: str) -> ApiError:
    return invalid_key(f"This token is refused: {reason}.")
