"""Eviction policies, behind one protocol."""

from warmgate.cache.policies.lru import Lru
from warmgate.cache.policies.protocol import Policy

__all__ = ["POLICY_NAMES", "Policy", "make_policy"]

POLICY_NAMES = ("adaptive", "lru", "lru-k-lfu", "s3-fifo")


def make_policy(name: str) -> Policy:
    if name not in POLICY_NAMES:
        raise ValueError(f"unknown eviction policy {name!r}; choose one of {', '.join(POLICY_NAMES)}")
    return Lru()
