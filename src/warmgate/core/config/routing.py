"""The keys that say how a model's targets are used."""

from typing import Literal

from warmgate.core.config.profiles import ProfileConfig
from warmgate.core.config.section import Section
from warmgate.core.config.values import Count, Name, Portion, Price, Seconds, Switch, UrlPath, Weight, Window

Strategy = Literal["auto", "weighted", "least_busy", "priority", "cheapest"]
Priority = Literal["high", "normal", "low"]


class TargetConfig(Section, frozen=True, kw_only=True):
    upstream: Name
    model: Name | None = None
    weight: Weight = 1.0
    priority: Count | None = None
    price: Price | None = None
    concurrency: Count | None = None
    profile: ProfileConfig = ProfileConfig()


class HealthCheckConfig(Section, frozen=True, kw_only=True):
    every: Seconds = 10.0
    timeout: Seconds = 5.0
    path: UrlPath | None = None


class BreakerConfig(Section, frozen=True, kw_only=True):
    failures: Count = 5
    open_for: Seconds = 5.0
    max_open_for: Seconds = 120.0
    ramp: Window = 30.0


class QueueConfig(Section, frozen=True, kw_only=True):
    size: Count = 1000
    wait: Window = 30.0
    long_prompt: Count = 8000


class RoutingConfig(Section, frozen=True, kw_only=True):
    strategy: Strategy = "auto"
    deadline: Seconds | None = None
    retry_budget: Portion = 0.2
    stall_after: Window = 3.0
    hedge: Switch = False
    remember_for: Seconds = 1800.0
    breaker: BreakerConfig = BreakerConfig()
    queue: QueueConfig = QueueConfig()


class OwnBreakerConfig(Section, frozen=True, kw_only=True):
    failures: Count | None = None
    open_for: Seconds | None = None
    max_open_for: Seconds | None = None
    ramp: Window | None = None


class OwnQueueConfig(Section, frozen=True, kw_only=True):
    size: Count | None = None
    wait: Window | None = None
    long_prompt: Count | None = None


class OwnRoutingConfig(Section, frozen=True, kw_only=True):
    """What a model or a canary sets in place of the general values."""

    strategy: Strategy | None = None
    deadline: Seconds | None = None
    retry_budget: Portion | None = None
    stall_after: Window | None = None
    hedge: Switch | None = None
    remember_for: Seconds | None = None
    breaker: OwnBreakerConfig | None = None
    queue: OwnQueueConfig | None = None


class CanaryConfig(Section, frozen=True, kw_only=True):
    share: Portion
    targets: tuple[TargetConfig, ...] = ()
    routing: OwnRoutingConfig = OwnRoutingConfig()


class ShadowConfig(Section, frozen=True, kw_only=True):
    upstream: Name
    model: Name | None = None
    share: Portion = 1.0
    concurrency: Count = 32
