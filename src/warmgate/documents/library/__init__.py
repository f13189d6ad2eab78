"""Each tenant's files and vector stores. Importing this loads no parser and no index."""

from warmgate.documents.library.ids import is_own_id
from warmgate.documents.library.library import Library
from warmgate.documents.library.results import Embedding, Extracted, Found, Inline, Passage, Source

__all__ = ["Embedding", "Extracted", "Found", "Inline", "Library", "Passage", "Source", "is_own_id"]
