"""What the model's processes inherit. Any variable may hold a key, so only known ones are passed on."""

import os

from warmgate.engines.limits import THREAD_STACK

BASIC = (
    *("HOME", "PATH", "TMPDIR", "TERM", "LANG", "LC_ALL", "LC_CTYPE", "NO_COLOR", "LD_LIBRARY_PATH"),
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONDONTWRITEBYTECODE"),
)
NETWORK = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
)


def download_environment() -> dict[str, str]:
    inherited = _inherit((*BASIC, *NETWORK, "XDG_CACHE_HOME"), prefixes=("HF_", "HUGGINGFACE_HUB_"))
    return inherited | {"HF_HUB_DISABLE_TELEMETRY": "1"}


def server_environment() -> dict[str, str]:
    inherited = _inherit((*BASIC, "RUST_LOG"), prefixes=("MISTRALRS_", "RAYON_", "CUDA_"))
    return {"RUST_LOG": "error"} | inherited | {"HF_HUB_OFFLINE": "1", "RUST_MIN_STACK": str(THREAD_STACK)}


def embedder_environment() -> dict[str, str]:
    # NumPy and the tokenizer would each start a pool of threads that nothing uses.
    return _inherit((*BASIC, "XDG_CACHE_HOME"), ()) | {"OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}


def _inherit(names: tuple[str, ...], prefixes: tuple[str, ...]) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name.upper() in names or name.startswith(prefixes)
    }
