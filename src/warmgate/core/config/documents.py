"""The keys for documents: what a tenant may keep, and what reading and searching them may take."""

from functools import partial
from typing import Annotated

from warmgate.core.config.rules import Language
from warmgate.core.config.section import Section
from warmgate.core.config.values import Count, Disk, Memory, Name, Seconds, Switch, Window, count_up_to
from warmgate.core.units import GB


class DocumentQuotas(Section, frozen=True, kw_only=True):
    disk: Disk = 2 * GB
    files: Count = 10_000
    stores: Count = 200
    store_files: Count = 20_000  # a file counts once for each store that holds it


class DocumentsConfig(Section, frozen=True, kw_only=True):
    per_tenant: DocumentQuotas = DocumentQuotas()
    memory: Memory = 1 * GB
    search_ttl: Window = 300.0
    workers: Annotated[int, partial(count_up_to, most=64)] = 2
    worker_time: Seconds = 300.0
    worker_memory: Memory = 2 * GB
    vectors: Switch = True
    embedder_languages: tuple[Language, ...] | None = None
    reranker: Name | None = None  # a hub id or a folder
    reranker_languages: tuple[Language, ...] = ("en",)
    reranker_deadline: Seconds = 1.0
