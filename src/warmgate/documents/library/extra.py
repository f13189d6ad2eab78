"""Whether what documents need is installed."""

from importlib.util import find_spec

MISSING_EXTRA = "Documents need the `documents` extra. Install it with: pip install 'warmgate[documents]'"
_PACKAGES = ("charset_normalizer", "lxml", "markdown_it", "numpy", "pypdfium2")


def has_extra() -> bool:
    return all(map(find_spec, _PACKAGES))
