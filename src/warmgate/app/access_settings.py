"""Checks the keys, their quotas and the issuer against the rest of a configuration."""

from collections.abc import Collection, Iterator

from warmgate.access.callers import is_among
from warmgate.access.issuer import read_issuer_keys
from warmgate.access.key_sources import is_safe_source
from warmgate.access.tenants import needs_keys
from warmgate.core.addresses import is_loopback
from warmgate.core.clock import Clock
from warmgate.core.config.access import JwtConfig, KeyTerms, Quota
from warmgate.core.config.conversion import BadValueError, suggest
from warmgate.core.config.schema import Config
from warmgate.dialects.prices import Prices
from warmgate.routing.models import entry_for
from warmgate.stores.key_store import StoredKey


def check_keys(config: Config) -> None:
    seen = {config.admin_key}
    for at, key in enumerate(config.keys):
        if key.key in seen:
            raise BadValueError(f"keys[{at}].key", "is the same as another key or as `admin_key`")
        seen.add(key.key)
    if config.jwt is not None:
        _check_jwt(config.jwt)


def check_exposure(config: Config, stored: Collection[StoredKey]) -> None:
    if not (needs_keys(config, stored) or config.allow_open or is_loopback(config.listen.host)):
        problem = (
            f"refusing to listen on {config.listen} without `keys`, as anyone who reaches it could spend your"
            " money. Make a key with `warmgate keys create`, or pass --allow-open (`allow_open: true`) if the"
            " network is trusted."
        )
        raise BadValueError("listen", problem)


def check_quotas(config: Config, stored: Collection[StoredKey]) -> None:
    """`config` is complete. Blocks to import the table of prices, if there is a budget."""
    for name in config.prices:
        if "*" in name[:-1]:
            raise BadValueError(f"prices.{name}", "`*` may stand only at the end of a name")
    for where, quota in _configured(config):
        _check_models(where, quota, config)
    if has_budgets(config, stored):
        clock = Clock()
        prices = Prices(clock.wall)
        prices.configure(config)
        prices.load()
        in_use = [key for key in stored if key.revoked is None and not _has_expired(key.terms, clock.wall())]
        for where, quota in [
            *_configured(config),
            *((f"the stored key {key.id}: ", key.terms) for key in in_use),
        ]:
            _check_priced(where, quota, config, prices)


async def check_new_key(config: Config, prices: Prices, terms: KeyTerms) -> None:
    _check_models("", terms, config)
    if terms.budget is not None:
        await prices.wait_until_loaded()
        _check_priced("", terms, config, prices)


def has_budgets(config: Config, stored: Collection[StoredKey]) -> bool:
    return any(quota.budget is not None for _, quota in _configured(config)) or any(
        key.terms.budget is not None and key.revoked is None for key in stored
    )


def _has_expired(quota: Quota, wall: float) -> bool:
    return quota.expires is not None and quota.expires <= wall


def _configured(config: Config) -> Iterator[tuple[str, Quota]]:
    yield from ((f"keys[{at}].", key) for at, key in enumerate(config.keys))
    yield from ((f"tenants.{name}.", quota) for name, quota in config.tenants.items())
    if config.jwt is not None:
        yield "jwt.per_subject.", config.jwt.per_subject


def _check_jwt(jwt: JwtConfig) -> None:
    if jwt.jwks_url is not None and jwt.jwks_file is not None:
        raise BadValueError("jwt", "takes either `jwks_url` or `jwks_file`")
    if jwt.jwks_file is not None:
        read_issuer_keys(jwt)
    elif jwt.jwks_url is None:
        if not is_safe_source(jwt.issuer):
            raise BadValueError("jwt", "needs `jwks_url` or `jwks_file`, unless `issuer` is an https:// URL")
    elif not is_safe_source(jwt.jwks_url):
        raise BadValueError("jwt.jwks_url", "must be https://, or whoever is on the way could swap the keys")


def _check_models(where: str, quota: Quota, config: Config) -> None:
    for name in quota.models or ():
        if "*" in name[:-1]:
            raise BadValueError(f"{where}models", "`*` may stand only at the end of a name")
        if not name.endswith("*") and entry_for(name, config.models) is None:
            raise BadValueError(f"{where}models", f"unknown model `{name}`; {suggest(name, config.models)}")


def _check_priced(where: str, quota: Quota, config: Config, prices: Prices) -> None:
    """Names that only a pattern allows are not known yet, and are refused when they are called."""
    if quota.budget is None:
        return
    tenant = config.tenants.get(quota.tenant or "") if isinstance(quota, KeyTerms) else None
    lists = [each.models for each in (quota, tenant) if each is not None and each.models is not None]
    for name in dict.fromkeys([*config.models, *(name for names in lists for name in names)]):
        if name.endswith("*") or not all(is_among(name, names) for names in lists):
            continue
        for upstream, model in _reached_by(name, config):
            if prices.of(config.upstreams[upstream].provider, upstream, model) is None:
                problem = (
                    f"`{name}` may be answered by `{model}` at the upstream `{upstream}`, which has no known"
                    f" price; give `{upstream}/{model}` one under `prices`, or narrow `models`"
                )
                raise BadValueError(f"{where}budget", problem)


def _reached_by(name: str, config: Config, is_fallback: bool = False) -> Iterator[tuple[str, str]]:
    """Each upstream that may answer a name, with the model that it is asked for."""
    if (entry := entry_for(name, config.models)) is None:
        return
    model, starred = config.models[entry], name.removeprefix(entry[:-1])
    for rule in model.rules:
        yield from _reached_by(rule.model, config)
    for target in (*model.targets, *(model.canary.targets if model.canary and not is_fallback else ())):
        yield target.upstream, target.model.replace("*", starred) if target.model else name
    for fallback in () if is_fallback else (*model.fallbacks, *model.context_fallbacks):
        yield from _reached_by(fallback, config, is_fallback=True)
