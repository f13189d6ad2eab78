"""Checks on what callers pass, made before anything changes."""

import math

from warmgate.cache.engine.settings import check_count, check_number
from warmgate.cache.policies.protocol import MAX_FREQUENCY
from warmgate.core.labels import LINK_BYTES, MAX_LINKS, Label, Selector

MAX_KEY_BYTES = 4096
MAX_VALUE_BYTES = 1 << 30
_CHAIN_SIZES = frozenset(range(0, MAX_LINKS * LINK_BYTES + 1, LINK_BYTES))


def check_bytes(name: str, value: object) -> None:
    if not isinstance(value, bytes):
        raise TypeError(f"{name} must be bytes, not {type(value).__name__}")


def check_entry(
    key: bytes, value: bytes, ttl: float | None, cost: float, label: Label, frequency: int
) -> None:
    # Every `set` comes through here, so the usual types skip the calls.
    if type(key) is not bytes or type(value) is not bytes:
        check_bytes("key", key)
        check_bytes("value", value)
    if len(key) > MAX_KEY_BYTES:
        raise ValueError(f"a key may have {MAX_KEY_BYTES} bytes at most, not {len(key)}")
    if (
        ttl is not None
        and not (ttl if type(ttl) is float or type(ttl) is int else check_number("ttl", ttl)) > 0
    ):
        raise ValueError(f"ttl must be a positive number of seconds or None, not {ttl}")
    if not 0.0 <= (cost if type(cost) is float else check_number("cost", cost)) < math.inf:
        raise ValueError(f"cost must be finite and not negative, not {cost}")
    if type(frequency) is not int or not 0 <= frequency <= MAX_FREQUENCY:
        check_count("frequency", frequency, 0)
        raise ValueError(f"frequency must be at most {MAX_FREQUENCY}, not {frequency}")
    if not isinstance(label, Label):
        raise TypeError(f"label must be a Label, not {type(label).__name__}")
    tenant, model, chain = label
    if not (isinstance(tenant, str) and isinstance(model, str)):
        raise TypeError("a label's tenant and model must be strings")
    if type(chain) is not bytes or len(chain) not in _CHAIN_SIZES:
        _check_chain("a label's chain", chain)


def check_selector(selector: Selector) -> None:
    if not isinstance(selector, Selector):
        raise TypeError(f"selector must be a Selector, not {type(selector).__name__}")
    if not (isinstance(selector.tenant, str | None) and isinstance(selector.model, str | None)):
        raise TypeError("a selector's tenant and model must be strings or None")
    _check_chain("a selector's prefix", selector.prefix)
    if selector.key is not None:
        check_bytes("a selector's key", selector.key)


def _check_chain(name: str, chain: bytes) -> None:
    check_bytes(name, chain)
    if len(chain) not in _CHAIN_SIZES:
        raise ValueError(
            f"{name} must be up to {MAX_LINKS} links of {LINK_BYTES} bytes, not {len(chain)} bytes"
        )
