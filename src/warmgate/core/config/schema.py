"""Every configuration key, with its default."""

from typing import Literal

from msgspec import field

from warmgate.core.addresses import Address
from warmgate.core.config.access import BudgetsConfig, JwtConfig, KeyConfig, PriceConfig, Quota
from warmgate.core.config.audit import AuditConfig
from warmgate.core.config.cluster import ClusterConfig
from warmgate.core.config.dashboard import DashboardConfig
from warmgate.core.config.documents import DocumentsConfig
from warmgate.core.config.http import HttpConfig
from warmgate.core.config.metrics import MetricsConfig
from warmgate.core.config.profiles import ProfileConfig
from warmgate.core.config.retrieval import OwnRetrievalConfig, RetrievalConfig
from warmgate.core.config.routing import (
    CanaryConfig,
    HealthCheckConfig,
    OwnRoutingConfig,
    RoutingConfig,
    ShadowConfig,
    TargetConfig,
)
from warmgate.core.config.rules import RuleConfig
from warmgate.core.config.section import Section
from warmgate.core.config.similar import EmbedderConfig, JudgeConfig, Match, OwnSimilarConfig, SimilarConfig
from warmgate.core.config.structured import OwnStructuredConfig, ShapingConfig, StructuredConfig
from warmgate.core.config.tracing import TracingConfig
from warmgate.core.config.values import (
    Count,
    Disk,
    Factor,
    Growth,
    HeaderName,
    HeaderValue,
    Listen,
    Location,
    Memory,
    Name,
    Seconds,
    Secret,
    Share,
    Size,
    Switch,
    Url,
    Window,
)
from warmgate.core.units import DAY, GB, MB

Api = Literal["chat", "responses", "messages", "embeddings"]
When = Literal["auto", "always", "deterministic", "never"]
Policy = Literal["adaptive", "lru", "lru-k-lfu", "s3-fifo"]

DEFAULT_TENANT = "default"


class UpstreamTimeouts(Section, frozen=True, kw_only=True):
    connect: Seconds | None = None
    first_byte: Seconds | None = None
    idle: Seconds | None = None


class UpstreamConfig(Section, frozen=True, kw_only=True):
    url: Url | None = None
    provider: Name | None = None
    api_key: Secret | None = None
    apis: tuple[Api, ...] | None = None
    headers: dict[HeaderName, HeaderValue] = field(default_factory=dict)
    ca_file: Location | None = None
    timeouts: UpstreamTimeouts = UpstreamTimeouts()
    model: Name | None = None
    health_check: HealthCheckConfig | None = None
    profile: ProfileConfig = ProfileConfig()


class ModelCacheConfig(Section, frozen=True, kw_only=True):
    when: When | None = None
    match: Match | None = None
    ttl: Seconds | None = None
    ignore_fields: tuple[Name, ...] | None = None
    stale_while_revalidate: Window | None = None
    stale_if_error: Window | None = None
    similar: OwnSimilarConfig = OwnSimilarConfig()


class ModelConfig(Section, frozen=True, kw_only=True):
    targets: tuple[TargetConfig, ...] = ()
    rules: tuple[RuleConfig, ...] = ()
    fallbacks: tuple[Name, ...] = ()
    context_fallbacks: tuple[Name, ...] = ()
    routing: OwnRoutingConfig = OwnRoutingConfig()
    canary: CanaryConfig | None = None
    shadow: ShadowConfig | None = None
    cache: ModelCacheConfig = ModelCacheConfig()
    structured: OwnStructuredConfig = OwnStructuredConfig()
    retrieval: OwnRetrievalConfig = OwnRetrievalConfig()


class PrewarmConfig(Section, frozen=True, kw_only=True):
    tokens_per_hour: Count
    max_ttl_factor: Factor = 4.0


class CacheConfig(Section, frozen=True, kw_only=True):
    when: When = "auto"
    match: Match = "exact"
    ttl: Seconds = 3600.0
    ignore_fields: tuple[Name, ...] = ()
    stale_while_revalidate: Window = 0.0
    stale_if_error: Window = 0.0
    negative_ttl: Window = 5.0
    ttl_jitter: Share = 0.05
    memory: Memory = 256 * MB
    max_entry: Size = 8 * MB
    policy: Policy = "adaptive"
    slab_growth: Growth = 1.03
    compress: Switch = True
    prune_idle: Seconds | None = None
    persist: Switch = True
    disk: Disk = 1 * GB
    checkpoint: Seconds = 120.0
    prewarm: PrewarmConfig | None = None
    similar: SimilarConfig = SimilarConfig()
    judge: JudgeConfig | None = None


class ResponsesConfig(Section, frozen=True, kw_only=True):
    """What is kept so that `previous_response_id` works on upstreams that keep nothing."""

    ttl: Window = DAY
    disk: Disk = 256 * MB


class TlsConfig(Section, frozen=True, kw_only=True):
    cert_file: Location
    key_file: Location | None = None


class Limits(Section, frozen=True, kw_only=True):
    body: Size = 32 * MB
    body_memory: Size = 1 * GB
    connections: Count = 20_000


class Timeouts(Section, frozen=True, kw_only=True):
    connect: Seconds = 10.0
    first_byte: Seconds = 600.0
    idle: Seconds = 300.0
    keep_alive_every: Seconds = 15.0
    client_header: Seconds = 10.0
    client_idle: Seconds = 120.0
    shutdown: Seconds = 120.0


class Config(Section, frozen=True, kw_only=True):
    listen: Listen = Address()
    data_dir: Location | None = None
    admin_key: Secret | None = None
    allow_open: Switch = False
    watch: Switch = True
    tls: TlsConfig | None = None
    upstreams: dict[Name, UpstreamConfig] = field(default_factory=dict)
    models: dict[Name, ModelConfig] = field(default_factory=dict)
    routing: RoutingConfig = RoutingConfig()
    cache: CacheConfig = CacheConfig()
    embedder: EmbedderConfig | None = None
    structured: StructuredConfig = StructuredConfig()
    shaping: ShapingConfig = ShapingConfig()
    documents: DocumentsConfig = DocumentsConfig()
    retrieval: RetrievalConfig = RetrievalConfig()
    responses: ResponsesConfig = ResponsesConfig()
    keys: tuple[KeyConfig, ...] = ()
    tenants: dict[Name, Quota] = field(default_factory=dict)
    jwt: JwtConfig | None = None
    prices: dict[Name, PriceConfig] = field(default_factory=dict)
    budgets: BudgetsConfig = BudgetsConfig()
    metrics: MetricsConfig = MetricsConfig()
    tracing: TracingConfig = TracingConfig()
    audit: AuditConfig = AuditConfig()
    dashboard: DashboardConfig = DashboardConfig()
    cluster: ClusterConfig | None = None
    http: HttpConfig = HttpConfig()
    forward_headers: tuple[HeaderName, ...] = ()
    limits: Limits = Limits()
    timeouts: Timeouts = Timeouts()
