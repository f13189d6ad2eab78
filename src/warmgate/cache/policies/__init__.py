"""Eviction policies, behind one protocol."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

from warmgate.cache.policies.adaptive import Adaptive
from warmgate.cache.policies.lru import Lru
from warmgate.cache.policies.lru_k_lfu import LruKLfu
from warmgate.cache.policies.protocol import Policy
from warmgate.cache.policies.s3_fifo import S3Fifo

__all__ = ["POLICY_NAMES", "Policy", "make_policy"]

_POLICIES: Mapping[str, Callable[[], Policy]] = MappingProxyType(
    {"adaptive": Adaptive, "lru": Lru, "lru-k-lfu": LruKLfu, "s3-fifo": S3Fifo}
)
POLICY_NAMES = tuple(_POLICIES)


def make_policy(name: str) -> Policy:
    if name not in _POLICIES:
        raise ValueError(f"unknown eviction policy {name!r}; choose one of {', '.join(POLICY_NAMES)}")
    return _POLICIES[name]()
