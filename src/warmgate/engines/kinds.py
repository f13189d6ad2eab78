"""The kinds of model that run locally, and all that differs between them on the gateway's side."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from warmgate.core.config.schema import UpstreamConfig
from warmgate.core.errors import SetupError
from warmgate.engines import source
from warmgate.engines.embedding import folder as embedding
from warmgate.engines.environment import embedder_environment, server_environment
from warmgate.engines.reranking import folder as reranking

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Kind(NamedTuple):
    api: str
    noun: str
    default: str
    extra: str
    packages: tuple[str, ...]
    server: str
    environment: Callable[[], dict[str, str]]
    # Groups of files, fetched in turn until no part is missing: repositories hold weights in many formats.
    downloads: tuple[tuple[str, ...], ...]
    missing_parts: Callable[[Path], list[str]]

    def require_extra(self) -> None:
        if not all(map(find_spec, self.packages)):
            raise SetupError(
                f"Running {self.noun} needs the `{self.extra}` extra. "
                f"Install it with: pip install 'warmgate[{self.extra}]'"
            )

    def folder(self, path: str) -> Path:
        folder = source.existing_folder(path)
        if lacking := self.missing_parts(folder):
            raise SetupError(f"{folder} is not {self.noun}: it has no {', no '.join(lacking)}.")
        return folder


CHAT = Kind(
    api="chat",
    noun="a chat model",
    default=DEFAULT_MODEL,
    extra="local",
    packages=("mistralrs", "huggingface_hub"),
    server="warmgate.engines.server",
    environment=server_environment,
    downloads=(source.CHAT_FILES,),
    missing_parts=source.missing_parts,
)
EMBEDDINGS = Kind(
    api="embeddings",
    noun="an embedding model",
    default=DEFAULT_EMBEDDER,
    extra="semantic",
    packages=("numpy", "onnxruntime", "tokenizers", "huggingface_hub"),
    server="warmgate.engines.embedding.server",
    environment=embedder_environment,
    downloads=(embedding.SETTINGS_FILES, *((name,) for name in embedding.WEIGHT_FILES)),
    missing_parts=embedding.missing_parts,
)
RERANKING = EMBEDDINGS._replace(
    api="reranking",
    noun="a reranking model",
    default="cross-encoder/ms-marco-MiniLM-L6-v2",
    server="warmgate.engines.reranking.server",
    downloads=(reranking.SETTINGS_FILES, *EMBEDDINGS.downloads[1:]),
    missing_parts=reranking.missing_parts,
)
KINDS = MappingProxyType({kind.api: kind for kind in (CHAT, EMBEDDINGS, RERANKING)})


def local_choice(upstream: UpstreamConfig) -> tuple[str, Kind]:
    """The source and the kind of the model behind `provider: local`."""
    kind = KINDS[upstream.apis[0]] if upstream.apis else CHAT
    return upstream.model or kind.default, kind
